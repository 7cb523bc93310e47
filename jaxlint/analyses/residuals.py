"""What a loop keeps from its forward pass for its backward pass."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from jaxlint.graph import Graph, Op, Value


@dataclass(frozen=True, eq=False)
class StackedResiduals:
    scan: Op
    transpose: Op
    stacked: list[Value]

    @property
    def length(self) -> int:
        return int(self.scan.params["length"])

    @property
    def nbytes(self) -> int:
        return sum(value.type.nbytes for value in self.stacked)

    def per_step(self, stacked: Value) -> Value:
        return self.scan.scopes[0].outputs[self.scan.outputs.index(stacked)]

    @property
    def carry(self) -> list[Value]:
        _, carry, _ = self.scan.loop_parts(self.scan.scopes[0].inputs)
        return carry


def stacked_residuals(graph: Graph) -> Iterator[StackedResiduals]:
    """Each scan with outputs that its own transpose reads, less those offloaded to the host.

    An inner scan whose residuals leave through an outer one counts as part of the outer.
    """
    scans = [op for op in graph.ops if op.primitive == "scan" and op.scopes]
    if not any(scan.backward for scan in scans):
        return
    for scan in scans:
        read_by: dict[Op, list[Value]] = {}
        for value in scan.outputs[scan.params["carry"] :]:
            is_kept = graph.is_live(value) and value.type.memory_kind == "device"
            for reader in graph.readers(value) if is_kept else ():
                if _is_transpose(reader, scan):
                    read_by.setdefault(reader, []).append(value)
        if read_by:
            # In a stack of like layers the next one's transpose reads this one's result, earlier.
            transpose = max(read_by, key=lambda op: op.order)
            yield StackedResiduals(scan, transpose, read_by[transpose])


def carry_bytes_needed(graph: Graph, residuals: StackedResiduals) -> int:
    """Bytes of carry, at each step, from which the residuals could be recomputed."""
    inputs = set(residuals.scan.scopes[0].inputs)
    needed = graph.upstream(map(residuals.per_step, residuals.stacked), stop_at=inputs)
    return sum(value.type.nbytes for value in residuals.carry if value in needed)


def _is_transpose(candidate: Op, scan: Op) -> bool:
    return (
        candidate.primitive == "scan"
        and candidate.is_in_later_pass_than(scan)
        and candidate.params["length"] == scan.params["length"]
        and candidate.params["reverse"] != scan.params["reverse"]
        and candidate.frames[:1] == scan.frames[:1]
    )
