"""What one dry run saw.

Integers named after a table of `Record` (`site`, `calls`, `bodies`) are indices into it.
"""

from __future__ import annotations

import math
import shlex
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from .stops import Stop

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
class Mesh:
    axis_names: tuple[str, ...]
    axis_sizes: Shape
    # Each is "Auto", "Explicit" or "Manual".
    axis_types: tuple[str, ...]


@dataclass(frozen=True)
class PartitionSpec:
    # The mesh axes that split each leading dimension. None leaves that to the compiler.
    partitions: tuple[tuple[str, ...] | None, ...] = ()
    unreduced: tuple[str, ...] = ()
    reduced: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sharding:
    """One with no mesh, such as that of a single device, has only a memory kind."""

    mesh: Mesh | None
    spec: PartitionSpec
    memory_kind: str | None


@dataclass(frozen=True)
class ArrayType:
    """Two types are equal whatever their placement."""

    dtype: str
    shape: Shape
    nbytes: int
    # None off a mesh. Inside a jit, it shows only what JAX's types do: nothing of `Auto` axes.
    sharding: Sharding | None = field(default=None, compare=False)
    memory_kind: str = field(default="device", compare=False)

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_inexact(self) -> bool:
        """Whether it is floating or complex, and so can have a gradient."""
        return self.dtype.startswith(("f", "bf", "c")) and self.dtype != "float0"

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
    # JAX's own, as plain data, and those that `worker.recording.parameters` adds. Read-only.
    params: dict[str, Any] = field(default_factory=dict)
    # How many backward passes this is part of: two for some of a gradient's gradient.
    transposes: int = 0
    recomputed: bool = False
    effectful: bool = False


@dataclass
class Constant:
    """An array that a jaxpr holds by value."""

    variable: int
    # The same wherever one array is held.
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
    # It is a `grad` that JAX found to be zero throughout. Its last equation is then an unused
    # `optimization_barrier` of the loss and of each array that it is taken with respect to.
    is_zero: bool = False
    # If so, whether those are scalars, before any `vmap`.
    is_of_scalars: bool = False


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
    # Those of them that go to another kind of memory.
    offloaded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Guess:
    """From event `start` on, shapes may follow from the value that was made up at `at`."""

    start: int
    at: Frame
    # Whether another run could compute it.
    is_computable: bool = False
    # False if it set only the length of a Python container, which no array may ever take on.
    is_a_size: bool = True


@dataclass
class Entry:
    """One way into the code: the script, or a target. It owns the events from `start` on."""

    evidence: Evidence
    label: str
    start: int
    stop: Stop | None = None
    unknown_sizes: tuple[str, ...] = ()
    # A guessed call of a function, written as a target.
    call: str = ""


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
    # Variables that stand in for the skipped iterations' arrays too, and so are many arrays.
    repeated: tuple[int, ...]


_Observation = TypeVar("_Observation", bound=Observation)


@dataclass(frozen=True)
class Launch:
    """A way to start a script that jaxlint found for itself."""

    arguments: tuple[str, ...]
    # Where the arguments are written, such as `README.md:12`. None if they were given.
    source: str | None = None
    devices: int | None = None

    def __str__(self) -> str:
        found = f"with `{shlex.join(self.arguments)}`, from {self.source}" if self.source else ""
        devices = f"on {self.devices} simulated devices" if self.devices else ""
        return ", ".join(filter(None, (found, devices)))


@dataclass
class Record:
    """All that one dry run saw."""

    # The project's folder.
    root: str
    entries: tuple[Entry, ...]
    events: Body
    bodies: tuple[Body, ...]
    sites: tuple[Site, ...]
    types: tuple[ArrayType, ...]
    meshes: tuple[Mesh, ...]
    calls: tuple[Call, ...]
    guesses: tuple[Guess, ...]
    checkpoint_names: tuple[str, ...]
    missing_packages: tuple[str, ...]
    jax_version: str
    embeds_constants: bool
    observations: tuple[Observation, ...] = ()
    # What the run passed over and then went on. A stop that ends an entry is that entry's.
    passed_over: tuple[Stop, ...] = ()
    # The sides that it took of branches on unknown values. Another run may have passed them over.
    ways_taken: tuple[Frame, ...] = ()
    # Those of the job, with which it can be run the same way again.
    choices: tuple[str, ...] = ()
    # How the script was started, if that is not as the job said.
    launch: Launch | None = None

    def observed(self, kind: type[_Observation]) -> list[_Observation]:
        return [item for item in self.observations if isinstance(item, kind)]
