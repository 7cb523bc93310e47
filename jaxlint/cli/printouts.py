"""What a lint prints, kept so that the same command only prints it again if nothing changed.

That takes less time than importing argparse and the engine would, so neither is imported here.
"""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from jaxlint.engine.cache import Cache
from jaxlint.engine.dependencies import still_hold
from jaxlint.report import terminal
from jaxlint.shared.dependencies import Dependencies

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
    if "--no-cache" in itertools.takewhile("--".__ne__, arguments):
        return None
    entry = Cache().load(_key(arguments), tuple, Dependencies())
    return Printout(*entry[0]) if entry and still_hold(entry[1]) else None


def keep(arguments: Sequence[str], printout: Printout, report: Report) -> None:
    if report.dependencies:
        signatures, searches = report.dependencies
        Cache().store(_key(arguments), (tuple(printout), searches), signatures)


def _key(arguments: Sequence[str]) -> object:
    return "printout", list(arguments), os.environ.get("GITHUB_WORKSPACE")
