"""What passes between jaxlint and its worker: plain, versioned data.

The two sides may run different Pythons, so this package needs only the standard library.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import choices as choices
    from .codec import *
    from .host import *
    from .jobs import *
    from .memory import *
    from .stops import *
    from .trace import *
else:

    def __getattr__(name: str) -> object:
        # On first use: making their classes takes a tenth of a run with no trace.
        if name == "choices":
            return importlib.import_module(".choices", __name__)
        parts = ("trace", "host", "stops", "memory", "jobs", "codec")
        for part in () if name.startswith("_") else parts:
            module = importlib.import_module(f".{part}", __name__)
            if name == part or name in vars(module):
                return globals().setdefault(name, vars(module).get(name, module))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
