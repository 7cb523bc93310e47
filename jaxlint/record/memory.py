"""Runs that are repeated to measure something, and what they measure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .trace import Frame, Observation, Shape


@dataclass(frozen=True)
class CheckpointedScan:
    """Checkpoint the body of the scan at `at`. A policy is named as in `checkpoint_policies`."""

    at: Frame
    policy: str | None = None
    # Also nest it, as checkpointed scans of this many steps.
    chunk: int | None = None


@dataclass(frozen=True)
class CheckpointedBlock:
    """Checkpoint each call of a function, or each turn of a Python loop in it."""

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


Change = CheckpointedScan | CheckpointedBlock | ReplacedCheckpoint | RenamedPolicy | NamedResiduals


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
    """What became of the eager arrays. Each pair starts with a variable."""

    # The number of events that had happened when it was freed.
    freed: Sequence[tuple[int, int]] = ()
    # Its bytes on one device, where that is not all of them.
    sizes: Sequence[tuple[int, int]] = ()


@dataclass(eq=False)
class Compiled(Observation):
    """XLA's account of a program, in bytes on one device, or why there is none."""

    # Every event that ran it.
    events: Sequence[int] = ()
    failure: str | None = None
    backend: str = ""
    devices: int = 1
    arguments: int = 0
    results: int = 0
    # The bytes of results that are written over donated arguments.
    reused: int = 0
    temporaries: int = 0
    argument_names: tuple[str, ...] = ()
    # The shape of each argument and each result on one device.
    argument_shards: tuple[Shape, ...] = ()
    result_shards: tuple[Shape, ...] = ()
