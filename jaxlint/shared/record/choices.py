"""What a job can be told to do differently, when it is run again. Each choice is a string."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from .trace import Frame

# Cut no loop that is short enough to run, since the script failed after a cut.
RUN_WHOLE = "run whole"
# Let a checkpoint manager see the steps that are on disk.
RESUME = "resume"
# Answer the calls for absent data from `jaxlint-shapes.json`.
REPLAY = "replay"
COMPARE = "compare"


def enter(statements: Frame) -> str:
    """Where an unknown value decides whether these statements run, run them."""
    return _choice("enter", statements)


def compute(read: Frame) -> str:
    """Compute the value that is read here, though that takes a while: it sets a size."""
    return _choice("compute", read)


def run_on(loop: Frame) -> str:
    """Reach this loop's later iterations by running it, since a jump made the script fail."""
    return _choice("run on", loop)


def use_real(package: str) -> str:
    """Import this package in place of its stub, since the script needs a value from it."""
    return f"use real {package}"


def compare(way: str, marks: Iterable[str]) -> str:
    """Guess other sizes for absent data than the run did whose shapes have these marks."""
    return f"{COMPARE} {way}: {' '.join(marks)}"


def replaces_the_run(choice: str) -> bool:
    """Whether the run without it is of no further use."""
    return not choice.startswith("enter")


def moved(text: str, move: Callable[[Frame], Frame]) -> str | None:
    """If it is a choice about a place, the same for where that place is now."""
    if not (parts := re.fullmatch(r"(enter|compute|run on) (.+):(\d+):(\d+)-(\d+):(\d+)", text)):
        return None
    line, column, end_line, end_column = map(int, parts.groups()[2:])
    return _choice(parts[1], move(Frame(parts[2], line, column, end_line, end_column)))


def _choice(kind: str, at: Frame) -> str:
    return f"{kind} {at.path}:{at.line}:{at.column}-{at.end_line}:{at.end_column}"
