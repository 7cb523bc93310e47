"""Observations of what Python did around the programs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .trace import Frame, Observation

# A static size is a static value that the shapes of the program depend on.
CompilationCause = Literal[
    "first", "fresh", "static", "static object", "static size", "shape", "weak type"
]
EffectKind = Literal["random", "clock", "count", "store", "advance", "stale"]
# What sort of value has gone stale. A setting is anything that cannot be traced, such as a string.
StaleValue = Literal["arrays", "number", "function", "setting"]
# What shares one trace: the calls of a jit, the steps of a loop or the elements of a `vmap`.
Repetition = Literal["call", "step", "element"]
MisuseKind = Literal["branch", "conversion", "numpy", "mask", "size", "leak", "closure"]


@dataclass(eq=False)
class LoopCut(Observation):
    """The end of a loop's latest iteration, which stands for `skipped` more, if that is known."""

    loop: Frame
    first_event: int
    first_observation: int
    skipped: int | None
    # Whether it skips only as far as an iteration that is unlike this one.
    resumes: bool = False


@dataclass(eq=False)
class AheadOfTime(Observation):
    """The event at `event` shows a program that is compiled there, and not run."""


@dataclass(eq=False)
class Deletion(Observation):
    """The event at `event` took over an operand, and so deleted the arrays with its buffers."""

    position: int
    variables: tuple[int, ...]


@dataclass(eq=False)
class Sighting(Observation):
    """An observation with a stack, and the position of the entry that it belongs to."""

    site: int
    entry: int


@dataclass(eq=False)
class Wait(Sighting):
    """Python waited for an eager variable, or with None, for all of them."""

    variable: int | None
    # Whether it also fetched the value.
    fetches: bool


@dataclass(frozen=True)
class ClockReading:
    site: int
    # How many events and observations came before it.
    event: int
    observation: int


@dataclass(eq=False)
class Interval(Sighting):
    """One reading of a clock was subtracted from another."""

    start: ClockReading
    stop: ClockReading


@dataclass(eq=False)
class BlockedFunction(Sighting):
    """`block_until_ready` was given a function."""

    name: str


@dataclass(eq=False)
class StrayLayer(Sighting):
    """A model's constructor made a layer here, whose arrays are not among the model's leaves."""

    variables: tuple[int, ...]
    model: str
    model_variables: tuple[int, ...]


@dataclass(eq=False)
class Compilation(Sighting):
    """The event at `event` runs a program that no call from its site has run before."""

    # What differs from the one before, and the particulars.
    cause: CompilationCause
    detail: str
    # Whether its arguments come from results of the previous call, as those of a training step do.
    continues: bool
    jitted_at: int | None


@dataclass(eq=False)
class SideEffect(Sighting):
    """Python did something while tracing that the compiled code will not do again."""

    kind: EffectKind
    at: Frame
    subject: str
    repeats: Repetition
    # The events that ran the program.
    runs: tuple[int, ...] = ()
    holds: StaleValue = "arrays"


@dataclass(eq=False)
class Capture(Sighting):
    """A jitted function read a variable that holds large arrays. The outermost come first."""

    at: Frame
    subject: str
    # The eager variables of its JAX arrays, and how many elements each NumPy array has.
    variables: tuple[int, ...]
    host_sizes: tuple[int, ...]


@dataclass(eq=False)
class TracerError(Sighting):
    """An entry ended because Python needed the value of a tracer."""

    kind: MisuseKind
    exception: str
    # The tracer's type, where it was computed, and what it was traced for, where those are known.
    type: str | None = None
    made_at: int | None = None
    traced_for: str | None = None


@dataclass(eq=False)
class RemovedUse(Sighting):
    """Code used what the installed version no longer has, and the dry run gave it a replacement."""

    # As the table of removals writes it.
    what: str
    # The installed package whose code used it, if it was not the project's.
    package: str | None
