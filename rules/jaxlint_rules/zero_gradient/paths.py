"""JAX has found that a gradient is zero. Find out why, from what lies between its two ends."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.record import Differentiation


class ZeroGradient:
    def __init__(self, graph: Graph, ops: list[Op], marker: Op) -> None:
        self._graph, self.ops, self.marker = graph, ops, marker
        self._loss, *operands = marker.inputs
        self.operands = [value for value in operands if value.type.is_inexact]
        self._needed = graph.upstream([self._loss], stop_at=set(self.operands))
        self._forward = [op for op in ops if op in self._needed and not op.scopes]

    @cached_property
    def _with_tangents(self) -> set[Op | Value]:
        return self._graph.downstream(self.operands, _passes_tangents)

    @property
    def is_bypassed(self) -> bool:
        """Whether the loss is a smooth function of the very same arrays, reached by a closure."""
        sources = set(map(self._graph.source, self.operands))
        reads = (op for op in self._forward if not sources.isdisjoint(self._sources_of(op)))
        return self._loss in self._graph.downstream(reads, _passes_tangents)

    @cached_property
    def cut(self) -> Op | None:
        """The last equation on the way to the loss that takes a tangent and gives none."""
        reached = (op for op in reversed(self._forward) if op in self._with_tangents)
        cuts = (
            op for op in reached if not (_passes_tangents(op) and _passes_tangents(op.outputs[0]))
        )
        return None if self.is_bypassed else next(cuts, None)

    @cached_property
    def outside_read(self) -> Op | None:
        """The first equation to take the argument's arrays, or captured ones like them."""
        source = self._graph.source
        own, types = set(map(source, self.operands)), {value.type for value in self.operands}
        for op in self._forward:
            for value in op.inputs:
                is_twin = value.type in types and value.type.shape and self._is_captured(value)
                if is_twin or source(value) in own:
                    return op
        return None

    @property
    def is_of_a_derivative(self) -> bool:
        depth = len(self.marker.calls_of(Differentiation))
        return any(len(op.calls_of(Differentiation)) > depth for op in self.ops)

    @cached_property
    def updates_its_argument(self) -> bool:
        """Whether what is made of the zeros is added to an array that was differentiated."""
        graph, marker = self._graph, self.marker
        later = graph.ops[marker.order + 1 :]
        zeros = [op for op in later if op.frames == marker.frames and not op.scopes]
        own = set(map(graph.source, self.operands))
        return any(
            isinstance(node, Op)
            and graph.primitive_of(node) in ("add", "sub")
            and not own.isdisjoint(self._sources_of(node))
            for node in graph.downstream(zeros)
        )

    def _sources_of(self, op: Op) -> Iterator[Value]:
        return map(self._graph.source, op.inputs)

    def _is_captured(self, value: Value) -> bool:
        while value.captured is None and len(passed := self._graph.passed_from(value)) == 1:
            value = passed[0]
        return value.captured is not None


def zero_gradients(graph: Graph) -> Iterator[ZeroGradient]:
    """One for each place."""
    places = set()
    for call, ops in graph.ops_by_call(Differentiation).items():
        own = (op for op in reversed(ops) if op.calls_of(Differentiation)[-1] is call)
        barriers = (op for op in own if op.primitive == "optimization_barrier")
        marker = next(barriers, None) if call.is_zero else None
        if marker and marker.frames not in places:
            places.add(marker.frames)
            yield ZeroGradient(graph, ops, marker)


def _passes_tangents(node: Op | Value) -> bool:
    return node.type.is_inexact if isinstance(node, Value) else not node.traits.has_no_derivative
