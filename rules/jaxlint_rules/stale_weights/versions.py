"""Which arrays are later versions of which, by way of updates with a gradient."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import NamedTuple

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.dataflow import Replay


class Descent(NamedTuple):
    # Of the arrays that are followed: those that it is, element by element, a function of, and
    # those of them that a gradient has been added to since.
    originals: frozenset[Value] = frozenset()
    trained: frozenset[Value] = frozenset()
    has_gradient: bool = False


class Versions(Replay[Descent]):
    def __init__(self, graph: Graph, followed: Collection[Value]) -> None:
        super().__init__(graph)
        self._followed, self._descents = followed, dict[Value, Descent]()
        # After its first steps, a training loop has nothing new to show.
        self._of_calls: dict[Hashable, list[Descent]] = {}
        self.run()

    def descent(self, array: Value) -> Descent:
        return self._descents.get(array) or self.new(array)

    def new(self, value: Value) -> Descent:
        return Descent(frozenset({value} if value in self._followed else ()))

    def apply(self, op: Op, operands: list[Descent]) -> list[Descent]:
        if op.parent is not None:
            return self._results(op, operands)
        if (call := (op, *operands)) not in self._of_calls:
            self._of_calls[call] = self._results(op, operands)
        pairs = zip(self.event.outputs, self._of_calls[call], strict=True)
        results = [_merged([self.new(value), result]) for value, result in pairs]
        self._descents.update(zip(self.event.outputs, results, strict=True))
        return results

    def _results(self, op: Op, operands: list[Descent]) -> list[Descent]:
        if op.scopes and op.traits.loop:
            constants, carry, sequences = op.loop_parts(operands)
            rows = [Descent(has_gradient=sequence.has_gradient) for sequence in sequences]
            return self.enter(op.scopes[-1], [*constants, *carry, *rows])
        if op.scopes:
            given = operands[1:] if op.primitive == "cond" else operands
            branches = [self.enter(scope, given) for scope in op.scopes]
            return [_merged(list(results)) for results in zip(*branches, strict=True)]
        has_gradient = op.backward or any(operand.has_gradient for operand in operands)
        if op.backward or not (op.traits.elementwise or op.traits.layout):
            return [Descent(has_gradient=has_gradient)] * len(op.outputs)
        if op.traits.layout:
            return operands[: len(op.outputs)]
        originals, trained, _ = _merged(operands)
        if op.primitive in ("add", "sub"):
            for array, step in (operands, operands[::-1]):
                trained |= array.originals if step.has_gradient else frozenset()
        return [Descent(originals, trained, has_gradient)]


def _merged(descents: list[Descent]) -> Descent:
    originals, trained, have_gradients = zip(*descents, strict=True)
    return Descent(frozenset().union(*originals), frozenset().union(*trained), any(have_gradients))
