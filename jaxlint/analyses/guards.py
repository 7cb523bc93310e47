"""Find where the zero that a `where` sends to its unchosen branch is multiplied by infinity.

The backward pass is evaluated for one element, at the points that the test is there to exclude.
Clipping, an epsilon and a second `where` need no special case: they make those points finite.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jaxlint.analyses.terms import COMPARISONS, LOGIC, Point, Term, Terms
from jaxlint.graph import Graph, Op, Value

MOST_STEPS = 64
LONGEST_CHAIN = 8
# A threshold or an offset up to this is there to keep a value away from zero.
EPSILON = 1e-2
# The least value of an exponential. It does round to zero, so a test for zero is still meant.
_UNDERFLOW = 1e-300
_PRODUCTS = frozenset({"div", "dot_general", "mul"})
_SPREADS = frozenset({"conv_general_dilated", "dot_general", "reduce_sum"})


@dataclass(frozen=True)
class Probe:
    given: dict[Term, float]
    # Steps towards the tested value. Unless the test is for zero, it is not there to guard them.
    unguarded: tuple[Term, ...] = ()
    on_diagonal: bool = False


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
        for probe in _probes(test):
            points = [
                Point(probe.given, test.elements, inverted, probe.on_diagonal)
                for inverted in (False, True)
            ]
            if any(point.truth(test) is not zeros[1] for point in points):
                continue
            if products is None:
                products = [pair for pair in self._onward(select) if pair[0].primitive in _PRODUCTS]
            for product, cotangent in products:
                cause, other = (self._cause(product, cotangent, point) for point in points)
                if cause and other and self._escapes(product, points[0]):
                    steps = (self._terms.maker(t, select.inputs[0]) for t in probe.unguarded)
                    if all(step.frames[:1] != cause.frames[:1] for step in steps if step):
                        return cause
        return None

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


def _probes(test: Term) -> Iterator[Probe]:
    if test.is_constant:
        yield Probe({})
        return
    atoms = list(itertools.islice(_atoms(test), LONGEST_CHAIN))
    for atom in atoms:
        if atom.kind not in COMPARISONS:
            yield from (Probe({atom: truth}) for truth in (0.0, 1.0))
            continue
        for tested, limit in itertools.permutations(atom.operands):
            if not tested.is_constant:
                yield from _probes_of_comparison(tested, limit, test.elements)
    # Rows are compared with columns to mask a diagonal.
    sides = (side for atom in atoms for side in atom.operands)
    counters = [term for side in sides for term in _counters(side, LONGEST_CHAIN)]
    if len(counters) > 1:
        yield Probe(dict.fromkeys(counters, 0.0), on_diagonal=True)


def _probes_of_comparison(tested: Term, limit: Term, elements: int) -> Iterator[Probe]:
    chain = _chain(tested)
    boundary = Point({}, elements).at(limit).number
    is_test_for_zero = limit.is_constant and abs(boundary) <= EPSILON
    unguarded = () if is_test_for_zero else tuple(chain)
    for term in chain:
        floor = _floor(term, LONGEST_CHAIN)
        if is_test_for_zero and 0 < floor < 1e-60:
            floor = 0
        if floor <= 0 and (limit.is_constant or limit.elements < tested.elements):
            yield Probe({term: 0.0}, unguarded)
        step = abs(boundary) * 1e-6 or 1e-30
        for number in (boundary, boundary - step, boundary + step):
            if number >= floor:
                yield Probe(
                    {term: number} | ({} if limit.is_constant else {limit: boundary}), unguarded
                )


def _counters(term: Term, depth: int) -> list[Term]:
    if term.kind == "iota":
        return [term]
    is_affine = depth and (term.kind in ("add", "sub") or term.kind in COMPARISONS)
    return [c for part in term.operands for c in _counters(part, depth - 1)] if is_affine else []


def _atoms(test: Term) -> Iterator[Term]:
    if test.kind in LOGIC or any(term.kind == "argmax" for term in _chain(test)):
        for operand in test.operands:
            yield from _atoms(operand)
    elif not test.is_constant:
        yield test


def _chain(term: Term) -> list[Term]:
    """A term, and those that it is a function of alone: `norm(x)`, its square and `x`."""
    chain = [term]
    while len(chain) < LONGEST_CHAIN:
        variables = {operand for operand in chain[-1].operands if not operand.is_constant}
        if len(variables) != 1:
            break
        chain += variables
    return chain


def _floor(term: Term, depth: int) -> float:
    """A value that the term is never below."""
    if term.is_constant:
        return Point({}, 0).at(term).number
    floors = [_floor(operand, depth - 1) if depth else -math.inf for operand in term.operands]
    kind = term.kind
    is_square = kind == "square" or (kind == "mul" and term.operands[0] is term.operands[1])
    if is_square or (kind == "pow" and floors[1] % 2 == 0 and floors[1] > 0):
        return max(floors[0], 0) ** (floors[1] if kind == "pow" else 2) if floors[0] < 1 else 1
    if kind in ("exp", "logistic"):
        return _UNDERFLOW
    if kind in ("abs", "sqrt"):
        return max(floors[0], 0) ** (0.5 if kind == "sqrt" else 1)
    if kind == "add":
        # Whoever adds an epsilon knows that the rest is not negative.
        return max([sum(floors), *(floor for floor in floors if 0 < floor <= EPSILON)])
    if kind in ("div", "mul") and min(floors) >= 0:
        return floors[0] * floors[1] if kind == "mul" else min(floors[0], _UNDERFLOW)
    if kind in ("max", "min", "reduce_max", "reduce_min"):
        return (max if kind == "max" else min)(floors)
    if kind in ("clamp", "reduce_sum"):
        return floors[0] if kind == "clamp" or floors[0] >= 0 else -math.inf
    if kind == "select_n":
        return min(floors[1:])
    return 0 if term.is_boolean else -math.inf
