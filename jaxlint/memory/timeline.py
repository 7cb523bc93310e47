"""Buffers, and when each is in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from jaxlint.graph import Graph, Op, Value
from jaxlint.shared.record import ArrayType, Frame, Shape

# Which part of a peak a buffer counts towards. Python holds the last kind for some other use.
Part = Literal["arguments", "results", "temporaries", "constants", "held"]
Role = Literal[
    "parameter",
    "optimiser",
    "gradient",
    "residual",
    "activation",
    "cotangent",
    "input",
    "result",
    "constant",
    "workspace",
]
# The roles that each total of a report adds up.
GROUPS: dict[str, tuple[Role, ...]] = {
    "parameters": ("parameter",),
    "optimiser_state": ("optimiser",),
    "gradients": ("gradient",),
    "activations": ("residual", "activation", "cotangent"),
    "inputs_and_results": ("input", "result", "constant"),
    "other": ("workspace",),
}


@dataclass(frozen=True)
class Buffer:
    # None for an operation's workspace, which has no shape.
    type: ArrayType | None
    # On one device.
    nbytes: int
    part: Part
    role: Role
    # An argument's name, or the primitive that makes it.
    name: str
    frames: tuple[Frame, ...]
    # The first and the last step at which it is in memory.
    first: int
    last: int
    # Its position among a program's flattened arguments or results. A donated argument has both.
    argument: int | None = None
    output: int | None = None
    # Set if the compiler said how it is split. `type` then has its shape on one device.
    global_shape: Shape | None = None
    spec: tuple[tuple[str, ...], ...] | None = None


@dataclass(frozen=True)
class SourceLine:
    """The buffers that one line makes, largest first. `at` is the expression of the largest."""

    at: Frame
    buffers: list[Buffer]

    @property
    def nbytes(self) -> int:
        return sum(buffer.nbytes for buffer in self.buffers)


@dataclass(frozen=True)
class Timeline:
    steps: list[Op]
    buffers: list[Buffer]

    @cached_property
    def totals(self) -> list[int]:
        return running_totals(((b.first, b.last, b.nbytes) for b in self.buffers), len(self.steps))

    @cached_property
    def peak_step(self) -> int:
        return self.totals.index(max(self.totals))

    @cached_property
    def at_peak(self) -> list[Buffer]:
        """Largest first."""
        live = (b for b in self.buffers if b.first <= self.peak_step <= b.last and b.nbytes)
        return sorted(live, key=lambda buffer: -buffer.nbytes)

    def bytes_at_peak(self, part: Part) -> int:
        return sum(buffer.nbytes for buffer in self.at_peak if buffer.part == part)

    def groups_at_peak(self, total: int) -> dict[str, int]:
        """What the buffers leave of `total` is the gaps between them."""
        sizes = {
            group: sum(buffer.nbytes for buffer in self.at_peak if buffer.role in roles)
            for group, roles in GROUPS.items()
        }
        sizes["other"] += max(0, total - sum(sizes.values()))
        return sizes

    def lines_at_peak(self) -> list[SourceLine]:
        """Most bytes first."""
        lines: dict[tuple[str, int], SourceLine] = {}
        for buffer in self.at_peak:
            for at in buffer.frames[:1]:
                lines.setdefault((at.path, at.line), SourceLine(at, [])).buffers.append(buffer)
        return sorted(lines.values(), key=lambda line: -line.nbytes)


def running_totals(spans: Iterable[tuple[int, int, int]], steps: int) -> list[int]:
    """The bytes at each step, given each buffer's first step, last step and bytes."""
    changes = [0] * (steps + 1)
    for first, last, nbytes in spans:
        changes[first] += nbytes
        changes[min(last + 1, steps)] -= nbytes
    return list(itertools.accumulate(changes[:-1]))


def maker_of(graph: Graph, value: Value) -> Op | None:
    """The equation to show for an array: for a stack of residuals, what each step computes."""
    op = value.producer
    if op is not None and op.scopes:
        inner = graph.origin(value).producer
        return inner if inner is not None and inner.order > op.order else op
    return op


def role_of(maker: Op, last_reader: Op) -> Role:
    """That of a temporary for which `roles_in` has none."""
    if maker.backward and not maker.recomputed:
        return "cotangent"
    return "residual" if last_reader.is_in_later_pass_than(maker) else "activation"
