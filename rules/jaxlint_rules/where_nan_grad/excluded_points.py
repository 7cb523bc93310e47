"""The points that a test is there to exclude: zero, its threshold, a false mask, a diagonal."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.rule.dataflow import Term

from .points import Point

LONGEST_CHAIN = 8
# A threshold or an offset up to this is there to keep a value away from zero.
EPSILON = 1e-2
# A threshold from this on may be there to keep an exponential from overflowing.
LARGE = 5
# A limit from this on is no part of a model, as that of a ratio or a temperature is.
HUGE = 1e3
OVERFLOWING = ("cosh", "exp", "exp2", "expm1", "sinh")
# The least value of an exponential. It does round to zero, so a test for zero is still meant.
_UNDERFLOW = 1e-300


class Excluded(NamedTuple):
    given: dict[Term, float]
    # Steps towards the tested value. Unless the test is for zero, it is not there to guard them.
    unguarded: tuple[Term, ...] = ()
    # The only primitives that may be blamed, where the point says nothing about any other.
    suspects: tuple[str, ...] = ()


def excluded_by(test: Term) -> Iterator[Excluded]:
    if test.is_constant:
        yield Excluded({})
        return
    atoms = list(itertools.islice(_atoms(test), LONGEST_CHAIN))
    for atom in atoms:
        if checked := _checked_for_finiteness(atom):
            yield from _failures(checked, depth=4)
        elif atom.traits.comparison:
            for tested, limit in itertools.permutations(atom.operands):
                if not tested.is_constant:
                    yield from _near_the_limit(tested, limit, test.elements)
        else:
            yield from (Excluded({atom: truth}) for truth in (0.0, 1.0))
    # Rows are compared with columns to mask a diagonal.
    sides = (side for atom in atoms for side in atom.operands)
    counters = [term for side in sides for term in _counters(side, LONGEST_CHAIN)]
    if len(counters) > 1:
        yield Excluded(dict.fromkeys(counters, 0.0))


def _near_the_limit(tested: Term, limit: Term, elements: int) -> Iterator[Excluded]:
    chain = _chain(tested)
    boundary = Point({}, elements).at(limit).number
    is_test_for_zero = limit.is_constant and abs(boundary) <= EPSILON
    unguarded = () if is_test_for_zero else tuple(chain)
    pinned = {} if limit.is_constant else {limit: boundary}
    step = abs(boundary) * 1e-6 or 1e-30
    for term in chain:
        floor = _floor(term, LONGEST_CHAIN)
        if is_test_for_zero and 0 < floor < 1e-60:
            floor = 0
        if floor <= 0 and (limit.is_constant or limit.elements < tested.elements):
            yield Excluded({term: 0.0}, unguarded)
        for number in (boundary, boundary - step, boundary + step):
            if number >= floor:
                yield Excluded({term: number} | pinned, unguarded)
        if limit.is_constant and abs(boundary) >= LARGE and 1e4 * boundary >= floor:
            yield Excluded({term: 1e4 * boundary}, unguarded, OVERFLOWING)
    # A test of the sign leaves out inputs of any size, unless their making bounds them.
    root = chain[-1]
    is_free = root.kind in ("add", "sub", "unknown") or root.traits.picks
    if limit.is_constant and is_free and not _counters(root, LONGEST_CHAIN):
        for number in (1e4, -1e4):
            if number >= _floor(root, LONGEST_CHAIN):
                yield Excluded({root: number}, tuple(chain), OVERFLOWING)


def cut_off(limited: Term, low: float, high: float) -> Iterator[Excluded]:
    """The points that limits are there to exclude: a root of zero, or a value that is infinite."""
    level = [limited]
    for _ in range(4):
        for term in level:
            overflows = term.kind in OVERFLOWING
            if not (overflows or term.traits.singular) or term.is_constant:
                continue
            operand = term.operands[1 if term.kind == "div" else 0]
            if operand.is_constant or (not overflows and _floor(operand, LONGEST_CHAIN) > 1e-60):
                continue
            given = {operand: 1e4 if overflows else 0.0}
            value = Point(given, limited.elements).at(limited)
            limit = low if value.number < low else high if value.number > high else math.nan
            is_far = math.isinf(value.number) and abs(limit) >= (
                LARGE if term.kind == "log" else HUGE
            )
            if value.is_fixed and (is_far or (value.number == 0 and 0 < limit <= EPSILON)):
                yield Excluded(given)
        level = [operand for term in level for operand in term.operands]


def _checked_for_finiteness(atom: Term) -> Term | None:
    """The operand of `isnan`, `isinf` or `isfinite`."""
    if atom.kind == "is_finite":
        return atom.operands[0]
    if atom.kind not in ("eq", "ne"):
        return None
    left, right = atom.operands
    return left if left is right or (right.kind == "number" and math.isinf(right.number)) else None


def _failures(checked: Term, depth: int) -> Iterator[Excluded]:
    """How a value comes not to be finite: it is data with gaps, or the result of a bad operand."""
    if checked.traits.arithmetic is None:
        yield Excluded({checked: math.nan})
    level = [checked]
    for _ in range(depth):
        for term in (term for term in level if term.traits.singular):
            operand = term.operands[1 if term.kind == "div" else 0]
            for number in (0.0, -1.0):
                if not operand.is_constant and _floor(operand, LONGEST_CHAIN) <= number:
                    yield Excluded({term.operands[0]: 0.0, operand: number})
        level = [operand for term in level for operand in term.operands]


def _counters(term: Term, depth: int) -> list[Term]:
    if term.kind == "iota":
        return [term]
    is_affine = depth and (term.kind in ("add", "sub") or term.traits.comparison)
    return [c for part in term.operands for c in _counters(part, depth - 1)] if is_affine else []


def _atoms(test: Term) -> Iterator[Term]:
    if test.traits.logic or any(term.kind == "argmax" for term in _chain(test)):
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
