"""What a lint prints, kept so that the same command on the same inputs only prints it again.

That takes less time than importing argparse and the engine would, so neither is imported here.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from jaxlint import lookups
from jaxlint.cache import Cache
from jaxlint.inputs import Inputs
from jaxlint.report import terminal

if TYPE_CHECKING:
    from jaxlint.findings import Report


class Printout(NamedTuple):
    # For standard output: a document as it stands, or lines that a terminal may colour.
    output: str | list[terminal.Line]
    notices: list[str]
    errors: list[str]
    exit_status: int

    def show(self) -> int:
        if isinstance(self.output, str):
            sys.stdout.write(self.output)
        else:
            terminal.write(self.output, sys.stdout)
        sys.stdout.flush()
        for notice in self.notices:
            terminal.tell("warning", notice)
        for error in self.errors:
            terminal.tell("error", error)
        return self.exit_status


def recall(arguments: Sequence[str]) -> Printout | None:
    if "--no-cache" in arguments:
        return None
    entry = Cache().load(_key(arguments), tuple, Inputs())
    return Printout(*entry[0]) if entry and lookups.still_hold(entry[1]) else None


def keep(arguments: Sequence[str], printout: Printout, report: Report) -> None:
    if report.grounds:
        signatures, answers = report.grounds
        Cache().store(_key(arguments), (tuple(printout), answers), signatures)


def _key(arguments: Sequence[str]) -> object:
    return "printout", list(arguments), os.environ.get("GITHUB_WORKSPACE")
