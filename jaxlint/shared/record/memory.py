"""Runs that are repeated to measure something, and what they measure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .trace import Frame, Mesh, Observation, Shape


@dataclass(frozen=True)
class CheckpointedScan:
    """Checkpoint the body of the scan at `at`. A policy is named as in `checkpoint_policies`."""

    at: Frame
    policy: str | None = None
    # Also nest it, as checkpointed scans of this many steps.
    chunk: int | None = None


@dataclass(frozen=True)
class CheckpointedBlock:
    """Checkpoint each call of a function, or each iteration of a Python loop in it."""

    path: str
    function: str
    # The lines of the function, or of the loop's body.
    line: int
    end_line: int
    is_loop: bool
    policy: str | None = None


@dataclass(frozen=True)
class ReplacedCheckpoint:
    """Give the checkpoint made at `at` a policy, or with none, take it away."""

    at: Frame
    policy: str | None = None


@dataclass(frozen=True)
class RenamedPolicy:
    """Where a policy is given the name `old`, give it `new` instead."""

    old: str
    new: tuple[str, ...]


@dataclass(frozen=True)
class NamedResiduals:
    """Give `name` to the residuals of the custom_vjp called `function`."""

    function: str
    name: str


@dataclass(frozen=True)
class ShardedResult:
    """Give one result of what is dispatched under `stack` another sharding, if it has `shape`."""

    stack: tuple[Frame, ...]
    mesh: Mesh
    position: int
    shape: Shape
    # The mesh axes for each leading dimension.
    partitions: tuple[tuple[str, ...], ...]


Change = (
    CheckpointedScan
    | CheckpointedBlock
    | ReplacedCheckpoint
    | RenamedPolicy
    | NamedResiduals
    | ShardedResult
)


@dataclass(frozen=True)
class Variation:
    """How a repeated run differs from the ordinary one."""

    changes: tuple[Change, ...] = ()
    # Follow each eager array until it is freed, and compile the programs.
    measure: bool = False
    # Compile only what runs under this stack. The empty stack is that of the targets.
    focus: tuple[Frame, ...] | None = None


@dataclass(eq=False)
class Lifetimes(Observation):
    """What became of the eager arrays. Each item starts with a variable."""

    # The number of events that had happened when it was freed.
    freed: Sequence[tuple[int, int]] = ()
    # Its bytes on one device, where that is not all of them.
    sizes: Sequence[tuple[int, int]] = ()
    # An event, and the bytes that it stands for from then on, because iterations were skipped.
    extras: Sequence[tuple[int, int, int]] = ()
    # The lowest and the highest number of its devices, unless it is on the first alone.
    devices: Sequence[tuple[int, int, int]] = ()
    # Another array, whose buffers it shares.
    aliases: Sequence[tuple[int, int]] = ()


@dataclass(eq=False)
class RunOnCpu(Observation):
    """The script put the event at `event` on the CPU, although it has an accelerator."""


@dataclass(eq=False)
class Understated(Observation):
    """A real run may need more memory than this one shows."""

    at: Frame
    reason: str
    # At most this many more bytes. None if there is no telling.
    nbytes: int | None = None
    # And the arrays of the event at `event` may be this many times as large.
    factor: float = 1


@dataclass(eq=False)
class Allocator(Observation):
    """How much of the card that was named JAX may use, by the script's settings."""

    accelerator: str
    fraction: float
    limit: int


@dataclass(frozen=True)
class Compiler:
    """Whose figures they are."""

    # Such as "H100 80GB". None if no accelerator was named.
    card: str | None
    # The release of JAX that the compiler belongs to.
    version: str
    # False for an estimate, for which the CPU's compiler stands in for the card's.
    is_exact: bool

    def __str__(self) -> str:
        card = f"the {self.card}" if self.card else "an accelerator"
        if self.is_exact:
            return f"compiled for {card} by JAX {self.version}"
        return f"estimated for {card} with the CPU compiler of JAX {self.version}"


@dataclass(frozen=True)
class CompiledBuffer:
    """One array in the compiler's buffer assignment, on one device."""

    nbytes: int
    # Empty for the room that an estimate leaves for overlapping collectives.
    dtype: str
    shape: Shape
    # The equation that makes it, as in `Compiled.steps`.
    equation: str
    # The first and the last step at which its memory is taken.
    first: int
    last: int
    # Its position among the program's arguments or results. A donated argument has both.
    argument: int | None = None
    output: int | None = None
    # In a program for several devices, where it is known: its shape on all of them together, and
    # the mesh axes that split each dimension.
    global_shape: Shape | None = None
    spec: tuple[tuple[str, ...], ...] | None = None


@dataclass(frozen=True)
class Collective:
    """One instruction of a compiled program that moves data between devices."""

    # XLA's name for it, such as "all-gather".
    kind: str
    axes: tuple[str, ...]
    # On one device, each time: what a gather gives, and what the others are given.
    nbytes: int
    # How often it runs in one call. A branch, or a loop of unknown length, counts once.
    runs: int
    is_exact: bool
    # As in `Compiled.steps`.
    equation: str


@dataclass(eq=False)
class Compiled(Observation):
    """XLA's account of a program, in bytes on one device, or why there is none."""

    # Every event that ran it.
    events: Sequence[int] = ()
    failure: str | None = None
    backend: str = ""
    compiler: Compiler | None = None
    # Why it is an estimate, although a card was named.
    why_not_exact: str | None = None
    devices: int = 1
    arguments: int = 0
    results: int = 0
    # The bytes of results that are written over donated arguments.
    reused: int = 0
    temporaries: int = 0
    argument_names: tuple[str, ...] = ()
    # How many more bytes of temporaries there would be, had XLA not recomputed by itself.
    rematerialised: int = 0
    # For each instruction in the order of execution, the equation that it comes from, if that is
    # known. It is given as "BODY.POSITION", after those of the calls around it, with "/" between.
    steps: Sequence[str] = ()
    buffers: Sequence[CompiledBuffer] = ()
    collectives: Sequence[Collective] = ()
