"""What the worker is asked to do, and how that ended."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .memory import Variation
from .trace import Launch, Record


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
    # Whether to try the commands of the project's documents, if it lacks arguments.
    finds_arguments: bool = False
    # Where the user typed the arguments.
    typed_in: str | None = None
    # How many CPU devices to simulate. None leaves it to the script and the environment.
    devices: int | None = None
    # The card to simulate, and an interpreter that can compile for it if the project's cannot.
    accelerator: str | None = None
    gpu_python: str | None = None
    returns: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    # By package: True for its stand-in even where it is installed, False for none.
    stand_ins: dict[str, bool] = field(default_factory=dict)
    preload: tuple[str, ...] = ()
    time_limit: float = 120.0
    memory_limit: int = 4 << 30
    allow_unconfined: bool = False
    # Whether to fill `Outcome.recordings`.
    records: bool = False
    may_download: bool = False
    # A loop of unknown length keeps running until it has shown this many eager gradients.
    gradients_to_count: int = 20
    # One that reads a value after each step keeps running for this many iterations.
    reads_to_count: int = 0
    # What to do differently from the first run, as `choices` words it.
    choices: tuple[str, ...] = ()
    # Whether further runs may take the other side of its branches.
    explores: bool = True
    # What files hold for this run in place of what is on disk, by path. One character is one byte.
    contents: dict[str, str] = field(default_factory=dict)
    # Variables for the interpreter to start with.
    environment: dict[str, str] = field(default_factory=dict)
    variation: Variation | None = None
    # Whether to fill `Outcome.output`.
    verbose: bool = False

    def launched(self, launch: Launch | None) -> Job:
        if launch is None:
            return self
        return replace(self, arguments=launch.arguments, devices=launch.devices or self.devices)

    def varied(self, variation: Variation) -> Job:
        """Guessed shapes support no figure, so they are not tried again."""
        return replace(self, variation=variation, untraced=())


@dataclass
class Outcome:
    """How a job ended."""

    record: Record | None = None
    # What was traced at guessed shapes, afterwards.
    guessed: Record | None = None
    # Why there is no record, and the kind of that stop.
    failure: str | None = None
    failure_kind: str = "internal-error"
    unconfined: str | None = None
    # Settings that the code makes before it imports JAX, and so needs from the start.
    needs_environment: dict[str, str] | None = None
    # A choice that may avoid the error that ended it.
    retry_with: str | None = None
    # The records of further runs, each of which took a branch on an unknown value the other way.
    other_ways: tuple[Record, ...] = ()
    # What the run looked at, each with its signature. None if that is not known.
    dependencies: tuple[tuple[str, str], ...] | None = None
    # The files that it ran and never read as text, with a line of each function that it entered.
    code_run: dict[str, tuple[int, ...]] = field(default_factory=dict)
    out_of_time: bool = False
    # For `jaxlint-shapes.json`: the entries of each run, as JSON.
    recordings: tuple[str, ...] = ()
    # The script's command line, what it printed and its traceback. Only for a terminal.
    output: str = ""

    def depend_on_all_of(self, runs: Sequence[Outcome]) -> None:
        """Each attempt at a job had a say in what the last one did."""
        seen = dict.fromkeys(pair for run in runs for pair in run.dependencies or ())
        whole = {n for run in runs for n, _ in run.dependencies or () if n not in run.code_run}
        self.code_run = {
            path: tuple({line for run in runs for line in run.code_run.get(path, ())})
            for path in {path for run in runs for path in run.code_run} - whole
        }
        self.dependencies = None if any(run.dependencies is None for run in runs) else tuple(seen)


# Runs a job again, once for each variation. A run that left no record gives None.
Rerun = Callable[[Sequence[Variation]], list[Record | None]]
