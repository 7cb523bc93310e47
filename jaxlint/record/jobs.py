"""What the worker is asked to do, and how that ended."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .memory import Variation
from .trace import Record


@dataclass(frozen=True)
class Job:
    """One file to dry-run, and the limits to run it under."""

    path: str
    root: str
    as_script: bool
    declared: tuple[str, ...] = ()
    annotated: tuple[str, ...] = ()
    # Functions and classes to try if unreached: name, first and last line, and whether it is used.
    untraced: tuple[tuple[str, int, int, bool], ...] = ()
    arguments: tuple[str, ...] = ()
    returns: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    preload: tuple[str, ...] = ()
    time_limit: float = 60.0
    memory_limit: int = 4 << 30
    allow_unconfined: bool = False
    # A loop of unknown length keeps running until it has shown this many eager gradients.
    gradients_to_count: int = 20
    # One that reads a value after each step keeps running for this many turns.
    reads_to_count: int = 0
    # Branches on made-up values, as "file:line", to take the other way this time.
    flipped: tuple[str, ...] = ()
    # What files hold for this run in place of what is on disk, by path. One character is one byte.
    contents: dict[str, str] = field(default_factory=dict)
    # Variables for the interpreter to start with.
    environment: dict[str, str] = field(default_factory=dict)
    variation: Variation | None = None

    def varied(self, variation: Variation) -> Job:
        """Guessed shapes support no figure, so they are not tried again."""
        return replace(self, variation=variation, untraced=())


@dataclass
class Outcome:
    """How a job ended."""

    record: Record | None = None
    # What was traced at guessed shapes, afterwards.
    trials: Record | None = None
    failure: str | None = None
    unconfined: str | None = None
    # Settings that the code makes before it imports JAX, and so needs from the start.
    needs_environment: dict[str, str] | None = None
    suspect_branch: str | None = None
    # What the run looked at, each with its signature. None if that is not known.
    inputs: tuple[tuple[str, str], ...] | None = None
    out_of_time: bool = False


# Runs a job again, once for each variation. A run that left no record gives None.
Rerun = Callable[[Sequence[Variation]], list[Record | None]]
