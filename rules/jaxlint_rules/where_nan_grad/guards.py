"""Find where the zero that a `where` sends to its unchosen branch is multiplied by infinity.

The backward pass is evaluated for one element, at the points that the test is there to exclude.
Clipping, an epsilon and a second `where` need no special case: they make those points finite.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.dataflow import Terms

from .excluded_points import Excluded, cut_off, excluded_by
from .points import Point

MOST_STEPS = 64


class Guards:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._terms = graph, Terms(graph)

    def leaks_past_where(self, select: Op) -> list[Op]:
        """The equations to blame for a NaN, given a `where` of the backward pass."""
        test, *cases = map(self._terms.of, select.inputs)
        zeros = [case.kind == "number" and case.number == 0 for case in cases]
        if sorted(zeros) != [False, True]:
            return []
        unchosen = (
            excluded
            for excluded in excluded_by(test)
            if all(point.truth(test) is zeros[1] for point in _points(excluded, test.elements))
        )
        return self._leaks(select, select.inputs[0], unchosen)

    def leaks_past_limit(self, limiter: Op, backward: Op) -> list[Op]:
        """The same, given a `max`, `min` or `clamp` and the last equation of its backward pass."""
        operands = list(map(self._terms.of, limiter.inputs))
        limited = [v for v, t in zip(limiter.inputs, operands, strict=True) if not t.is_constant]
        if len(limited) != 1:
            return []
        limits = [Point({}, 0).at(term).number for term in operands if term.is_constant]
        low = limits[0] if limiter.primitive != "min" else -math.inf
        high = limits[-1] if limiter.primitive != "max" else math.inf
        return self._leaks(backward, limited[0], cut_off(self._terms.of(limited[0]), low, high))

    def is_for_true_branch(self, select: Op) -> bool:
        if_false = self._terms.of(select.inputs[1])
        return if_false.kind == "number" and if_false.number == 0

    def _leaks(self, guard: Op, tested: Value, places: Iterable[Excluded]) -> list[Op]:
        """At each of the `places`, `guard` sends a zero backward."""
        products: list[tuple[Op, Value]] | None = None
        causes: dict[Op, None] = {}
        for excluded in places:
            points = _points(excluded, self._terms.of(tested).elements)
            if products is None:
                products = [pair for pair in self._onward(guard) if pair[0].traits.multiplies]
            for product, cotangent in products:
                cause, other = (self._cause(product, cotangent, point) for point in points)
                is_new = cause and other and cause not in causes
                if cause and is_new and self._is_guarded(cause, tested, excluded):
                    causes.update({cause: None} if self._escapes(product, points[0]) else {})
        return list(causes)

    def _is_guarded(self, cause: Op, tested: Value, excluded: Excluded) -> bool:
        steps = (self._terms.maker(term, tested) for term in excluded.unguarded)
        is_suspect = not excluded.suspects or cause.primitive in excluded.suspects
        return is_suspect and all(step.frames[:1] != cause.frames[:1] for step in steps if step)

    def _cause(self, product: Op, cotangent: Value, point: Point) -> Op | None:
        factors = [v for v in product.inputs if self._graph.source(v) is not cotangent]
        if len(factors) != 1:
            return None
        factor = point.at(self._terms.of(factors[0]))
        if product.primitive == "div":
            return product if factor.number == 0 or math.isnan(factor.number) else None
        if math.isfinite(factor.number):
            return None
        return (factor.cause and self._terms.maker(factor.cause, factors[0])) or product

    def _escapes(self, product: Op, point: Point) -> bool:
        """Whether the NaN reaches a gradient. A `where` or a `relu` further back may drop it."""

        def passes(op: Op, value: Value) -> bool:
            if op.primitive != "select_n":
                return True
            chosen = point.truth(self._terms.of(op.inputs[0]))
            return chosen is not None and self._graph.source(op.inputs[2 if chosen else 1]) is value

        reached = [product, *(op for op, _ in self._onward(product, passes))]
        return len(reached) > MOST_STEPS or any(
            op.traits.contraction or op.primitive == "reduce_sum" or not self._backward_users(op)
            for op in reached
        )

    def _onward(
        self, start: Op, passes: Callable[[Op, Value], bool] = lambda op, value: True
    ) -> list[tuple[Op, Value]]:
        """The next equations of the backward pass, each with the cotangent that it takes."""
        found: dict[Op, Value] = {}
        pending = [start]
        for op in pending:
            for user, value in self._backward_users(op):
                if user not in found and len(found) < MOST_STEPS and passes(user, value):
                    found[user] = value
                    pending.append(user)
        return list(found.items())

    def _backward_users(self, op: Op) -> list[tuple[Op, Value]]:
        users = ((user, value) for value in op.outputs for user in self._graph.users(value))
        return [(user, value) for user, value in users if user.backward]


def _points(excluded: Excluded, elements: int) -> list[Point]:
    """What holds for two choices of the arbitrary values is no accident of either."""
    return [Point(excluded.given, elements, inverted) for inverted in (False, True)]
