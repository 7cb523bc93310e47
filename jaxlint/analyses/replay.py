"""Go through a run in order, keeping a fact about each array.

The graph has a repeated program's equations once. Here each call is followed, with its own facts.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from jaxlint.analyses.certainty import Moment
from jaxlint.graph import Graph, Op, Scope, Value, primitives
from jaxlint.record import CutLists, Frame

Fact = TypeVar("Fact")


def stand_ins(graph: Graph) -> set[Value]:
    """Arrays that the dry run put in a list many times, where a real run has different ones."""
    return graph.eager_values(v for cut in graph.record.observed(CutLists) for v in cut.repeated)


def primitive_of(graph: Graph, op: Op) -> str:
    """For a repeated eager call of one of JAX's functions, the primitive that gives its result."""
    scopes = graph.first_run(op).scopes if op.primitive == "jit" and op.parent is None else []
    is_jaxs = scopes and scopes[0].body.defined_by_jax and scopes[0].ops
    return scopes[0].ops[-1].primitive if is_jaxs else op.primitive


class Replay(Generic[Fact]):
    """A subclass says what is known of a new array, and what each equation makes of that."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._eager: dict[Value, Fact] = {}
        self._stand_ins = stand_ins(graph)

    def run(self) -> None:
        for event in self.graph.events:
            self.event, self._first_run = event, self.graph.first_run(event)
            operands = [self._fact(value, self._eager) for value in event.inputs]
            results = self.apply(self._first_run, operands)
            self._eager.update(zip(event.outputs, results, strict=False))

    def new(self, value: Value) -> Fact:
        raise NotImplementedError

    def apply(self, op: Op, operands: list[Fact]) -> list[Fact]:
        """The facts about the results. Those that are left out are `new`."""
        if op.scopes and op.primitive in primitives.CALLS:
            return self.enter(op.scopes[0], operands)
        return []

    def enter(self, scope: Scope, operands: list[Fact]) -> list[Fact]:
        facts = dict(zip(scope.inputs, operands, strict=False))
        for op in scope.ops:
            results = self.apply(op, [self._fact(value, facts) for value in op.inputs])
            facts.update(zip(op.outputs, results, strict=False))
        return [self._fact(value, facts) for value in scope.outputs]

    def moment(self, op: Op) -> Moment:
        """Where an equation stands in the call that is being replayed."""
        frames: tuple[Frame, ...] = op.frames
        if self._first_run is not self.event:
            inner = (frame for frame in frames if frame not in self._first_run.frames)
            frames = (*inner, *self.event.frames)
        return Moment(self.event.event, frames)

    def _fact(self, value: Value, facts: dict[Value, Fact]) -> Fact:
        if value.captured is not None:
            value, facts = value.captured, self._eager
        if value not in facts or value in self._stand_ins:
            facts[value] = self.new(value)
        return facts[value]


def loop_parts(op: Op, operands: list[Fact]) -> tuple[list[Fact], list[Fact], list[Fact]]:
    """The operands of a scan or a while that its body gets: constants, carry, and sequences."""
    start = op.params.get("test_constants", 0)
    middle = start + op.params["constants"]
    end = middle + op.params.get("carry", len(operands))
    return operands[start:middle], operands[middle:end], operands[end:]
