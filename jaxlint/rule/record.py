"""What a dry run recorded: the kinds for `observed` and `calls_of`, and the variations to rerun."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxlint.shared.record import *
else:
    from jaxlint.shared.record import __getattr__
