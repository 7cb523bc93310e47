"""Go through a run in order, keeping a fact about each array.

The graph has a repeated program's equations once. Here each call is followed, with its own facts.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from jaxlint.graph.nodes import Moment, Op, Scope, Value
from jaxlint.graph.queries import Graph

Fact = TypeVar("Fact")


class Replay(Generic[Fact]):
    """A subclass says what is known of a new array, and what each equation makes of that."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._eager: dict[Value, Fact] = {}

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
        if op.scopes and op.traits.call:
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
        if self._first_run is self.event:
            return Moment(self.event.event, op.frames)
        inner = (frame for frame in op.frames if frame not in self._first_run.frames)
        return Moment(self.event.event, (*inner, *self.event.frames))

    def _fact(self, value: Value, facts: dict[Value, Fact]) -> Fact:
        if value.captured is not None:
            value, facts = value.captured, self._eager
        if value not in facts or value.stands_for_many:
            facts[value] = self.new(value)
        return facts[value]
