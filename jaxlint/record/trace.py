"""What one dry run saw.

Integers named after a table of `Record` (`site`, `calls`, `bodies`) are indices into it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

# The key that names an object's class in JSON. No dictionary in a message may have it.
TAG = "$"

Evidence = Literal["declared", "observed", "annotated", "inferred", "source"]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Frame:
    """An expression in a project file. Columns are Python's: UTF-8 bytes, from 0."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    function: str = ""


@dataclass(frozen=True)
class Site:
    """A call stack, reduced to the project's frames, innermost first."""

    frames: tuple[Frame, ...]
    # Third-party packages that ran between the innermost frame and JAX.
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArrayType:
    dtype: str
    shape: Shape
    nbytes: int

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def may_be_keys(self) -> bool:
        is_raw = self.dtype == "u32" and self.shape[-1:] in ((2,), (4,))
        return is_raw or self.dtype.startswith("key<")


@dataclass
class Equation:
    """One primitive. Inputs and outputs number the variables of the body that holds it."""

    primitive: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    site: int
    calls: tuple[int, ...] = ()
    bodies: tuple[int, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)
    # How many backward passes this is part of: two for some of a gradient's gradient.
    transposes: int = 0
    recomputed: bool = False
    effectful: bool = False


@dataclass
class Constant:
    """An array that a jaxpr holds by value."""

    variable: int
    identity: int
    on_host: bool
    made_at: int | None = None
    made_while_tracing: bool = False


@dataclass
class Body:
    """A jaxpr, or the sequence of everything that the run did eagerly."""

    name: str
    types: tuple[int, ...] = ()
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    constants: tuple[Constant, ...] = ()
    equations: tuple[Equation, ...] = ()
    defined_by_jax: bool = False
    # The variables that came from Python or NumPy, each with its least and greatest element.
    bounds: tuple[tuple[int, float, float], ...] = ()
    # The arrays that it closes over: a variable of its own, and the same array among the events'.
    captured: tuple[tuple[int, int], ...] = ()
    # For each input, the parameter of the traced function that holds it, if JAX knows.
    parameters: tuple[str, ...] = ()


@dataclass(eq=False)
class Call:
    """A call of JAX or a framework. The equations that stem from it list it in `calls`."""

    site: int


@dataclass(eq=False)
class Differentiation(Call):
    api: str
    # Eager calls that this one stands for, those in the skipped part of a loop included.
    count: int = 0
    # True if a loop of unknown length was cut, so that `count` is a lower bound.
    open_ended: bool = False
    results: tuple[int, ...] = ()


@dataclass(eq=False)
class Initialisation(Call):
    framework: str
    eager: bool
    variables: tuple[int, ...] = ()


@dataclass(eq=False)
class Checkpoint(Call):
    # Made under `jax_remat3`, so that no equation shows what it saves.
    is_opaque: bool = False


@dataclass(eq=False)
class CustomVjp(Call):
    function: str


@dataclass(eq=False)
class Where(Call):
    """The three operands as the caller saw them, before any `vmap`."""

    shapes: tuple[Shape, ...]
    # For each operand, its type if it is a NumPy array that repeats one value.
    fills: tuple[ArrayType | None, ...]


@dataclass(eq=False)
class Broadcast(Call):
    """Operands of an element-wise function that differ in rank, and only by unit axes."""

    shapes: tuple[Shape, ...]


@dataclass(frozen=True)
class PolicyNames:
    """The names given to one call of a factory in `jax.checkpoint_policies`."""

    site: int | None
    names: tuple[str, ...]
    saves: bool


@dataclass(frozen=True)
class Guess:
    """From event `start` on, the run rests on a made-up value: within `region`, or everywhere."""

    start: int
    at: Frame
    region: Frame | None


@dataclass(frozen=True)
class Stop:
    """Why part of the code went unchecked."""

    cause: str
    at: Frame | None = None
    # What would get further, and the function or package that it applies to.
    remedy: Literal["returns", "arguments", "install"] | None = None
    subject: str = ""


@dataclass
class Entry:
    """One way into the code: the script, or a target. It owns the events from `start` on."""

    evidence: Evidence
    label: str
    start: int
    stop: Stop | None = None
    unknown_sizes: tuple[str, ...] = ()


@dataclass(eq=False)
class Observation:
    """Something that no jaxpr shows. `event` is the number of events that came before it."""

    event: int


@dataclass(eq=False)
class Narrowing(Observation):
    """A 64-bit floating type was asked for, and JAX gave a smaller one."""

    site: int
    requested: str
    given: str


@dataclass(eq=False)
class ArgumentRead(Observation):
    """Python read, printed or waited for an array that a compiled program had been given."""

    site: int
    variable: int


@dataclass(eq=False)
class CutLists(Observation):
    """A loop that was cut had been filling lists, which are now unlike those of a real run."""

    longest: int
    # Variables that stand in for the skipped turns' arrays too, and so are many arrays.
    repeated: tuple[int, ...]


_Observation = TypeVar("_Observation", bound=Observation)


@dataclass
class Record:
    """All that one dry run saw."""

    entries: tuple[Entry, ...]
    events: Body
    bodies: tuple[Body, ...]
    sites: tuple[Site, ...]
    types: tuple[ArrayType, ...]
    calls: tuple[Call, ...]
    guesses: tuple[Guess, ...]
    checkpoint_names: tuple[str, ...]
    missing_packages: tuple[str, ...]
    jax_version: str
    embeds_constants: bool
    observations: tuple[Observation, ...] = ()

    def observed(self, kind: type[_Observation]) -> list[_Observation]:
        return [item for item in self.observations if isinstance(item, kind)]
