"""Buffers, and when each is in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from jaxlint.graph import Graph, Op, Value
from jaxlint.record import ArrayType, Frame

# Which part of a peak a buffer counts towards. Python holds the last kind for some other use.
Part = Literal["arguments", "results", "temporaries", "constants", "held"]
Role = Literal[
    "parameter", "input", "activation", "residual", "gradient", "result", "constant", "workspace"
]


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
    # A loop's stacked output, which no compiler can fuse away.
    is_stacked: bool = False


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
    if maker.backward and not maker.recomputed:
        return "gradient"
    waits = last_reader.transposes > maker.transposes or maker.recomputed > last_reader.recomputed
    return "residual" if waits else "activation"
