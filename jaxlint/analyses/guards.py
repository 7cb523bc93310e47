"""Find where the zero that a `where` sends to its unchosen branch is multiplied by infinity.

The backward pass is evaluated for one element, at the points that the test is there to exclude.
Clipping, an epsilon and a second `where` need no special case: they make those points finite.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from jaxlint.analyses.formulas import Point
from jaxlint.analyses.probes import Probe, probes
from jaxlint.analyses.terms import Terms
from jaxlint.graph import Graph, Op, Value, primitives

MOST_STEPS = 64
_PRODUCTS = frozenset({"div", "dot_general", "mul"})
_SPREADS = primitives.CONTRACTIONS | {"reduce_sum"}


class Guards:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._terms = graph, Terms(graph)

    def leak(self, select: Op) -> Op | None:
        """The equation to blame for a NaN, given a `where` of the backward pass."""
        test, *cases = map(self._terms.of, select.inputs)
        zeros = [case.kind == "number" and case.number == 0 for case in cases]
        if sorted(zeros) != [False, True]:
            return None
        products: list[tuple[Op, Value]] | None = None
        for probe in probes(test):
            # What holds for two choices of the arbitrary values is no accident of either.
            points = [Point(probe.given, test.elements, inverted) for inverted in (False, True)]
            if any(point.truth(test) is not zeros[1] for point in points):
                continue
            if products is None:
                products = [pair for pair in self._onward(select) if pair[0].primitive in _PRODUCTS]
            for product, cotangent in products:
                cause, other = (self._cause(product, cotangent, point) for point in points)
                is_guarded = cause and other and self._is_guarded(cause, select, probe)
                if is_guarded and self._escapes(product, points[0]):
                    return cause
        return None

    def _is_guarded(self, cause: Op, select: Op, probe: Probe) -> bool:
        steps = (self._terms.maker(term, select.inputs[0]) for term in probe.unguarded)
        is_suspect = probe.suspect in (None, cause.primitive)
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
            return chosen is not None and self._graph.source(op.inputs[1 + chosen]) is value

        reached = [product, *(op for op, _ in self._onward(product, passes))]
        return len(reached) > MOST_STEPS or any(
            op.primitive in _SPREADS or not self._backward_users(op) for op in reached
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
