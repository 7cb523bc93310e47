"""Formulas for the first element of an array, which lies on all of its diagonals.

A formula is a number times powers of unknowns. That is enough to see that `x[:, None] - x` is zero
there, and that the product of a unit vector with itself is one.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jaxlint.rule.record import Shape


class Factor(NamedTuple):
    power: float
    # For each axis of the array, which of the unknown's own it steps through, or None.
    steps: tuple[Hashable, ...]


@dataclass(frozen=True)
class Element:
    shape: Shape
    number: float
    factors: Mapping[Hashable, Factor] = field(default_factory=dict)
    # The formula holds wherever the index is zero on these axes.
    pinned: frozenset[int] = frozenset()

    @property
    def value(self) -> float | None:
        return None if self.factors else self.number

    @property
    def powers(self) -> frozenset[tuple[Hashable, float]]:
        return frozenset((unknown, factor.power) for unknown, factor in self.factors.items())

    def steps(self, axis: int) -> Hashable:
        steps = ((unknown, factor.steps[axis]) for unknown, factor in self.factors.items())
        return frozenset(pair for pair in steps if pair[1] is not None) or None

    def moved(self, shape: Shape, axes: Sequence[int | None]) -> Element:
        """The same values in another shape. `axes` gives the old axis that each new one is."""

        def steps(factor: Factor) -> tuple[Hashable, ...]:
            return tuple([None if axis is None else factor.steps[axis] for axis in axes])

        factors = {unknown: Factor(f.power, steps(f)) for unknown, f in self.factors.items()}
        pinned = frozenset(new for new, old in enumerate(axes) if old in self.pinned)
        return Element(shape, self.number, factors, pinned)

    def raised(self, exponent: float, number: float) -> Element:
        factors = {u: Factor(f.power * exponent, f.steps) for u, f in self.factors.items()}
        return replace(self, number=number, factors=factors if exponent else {})


class Algebra:
    def __init__(self) -> None:
        # Numbers stand for formulas inside others, so that none grows with its depth.
        self._numbers: dict[Hashable, int] = {}

    def unknown(self, shape: Shape, identity: Hashable = None) -> Element:
        steps = tuple([axis if size > 1 else None for axis, size in enumerate(shape)])
        return Element(shape, 1.0, {object() if identity is None else identity: Factor(1, steps)})

    def function(self, name: Hashable, shape: Shape, operands: Sequence[Element]) -> Element:
        """Nothing is known of it, but that equal operands give equal results."""
        if any(operand.pinned for operand in operands):
            return self.unknown(shape)
        unknown = self._number((name, *((o.number, o.powers) for o in operands)))
        steps = (tuple([o.steps(axis) for o in operands]) for axis in range(len(shape)))
        factor = Factor(1, tuple([self._number(s) if any(s) else None for s in steps]))
        return Element(shape, 1.0, {unknown: factor})

    def product(self, shape: Shape, a: Element, b: Element) -> Element:
        number = a.number * b.number
        if not math.isfinite(number):
            return self.unknown(shape)
        if zeros := [side for side in (a, b) if side.value == 0]:
            return Element(shape, 0.0, pinned=min((side.pinned for side in zeros), key=len))
        factors = {**a.factors, **b.factors}
        for unknown in a.factors.keys() & b.factors.keys():
            power = a.factors[unknown].power + b.factors[unknown].power
            factors[unknown] = factors[unknown]._replace(power=power)
        kept = {unknown: factor for unknown, factor in factors.items() if factor.power}
        if factors and not kept and math.isclose(abs(number), 1):
            number = round(number)
        return Element(shape, number, kept, _pinned_together(a, b))

    def sum(self, shape: Shape, a: Element, b: Element) -> Element:
        if a.value == 0 or b.value == 0:
            other = b if a.value == 0 else a
            return replace(other, shape=shape, pinned=a.pinned | b.pinned)
        if a.powers != b.powers:
            return self.function("add", shape, (a, b))
        number = 0.0 if math.isclose(a.number, -b.number) else a.number + b.number
        return Element(shape, number, a.factors if number else {}, _pinned_together(a, b))

    def sum_over(self, element: Element, axes: Sequence[int]) -> Element:
        rest = [axis for axis in range(len(element.shape)) if axis not in axes]
        shape, sizes = (tuple([element.shape[axis] for axis in part]) for part in (rest, axes))
        if not element.pinned.isdisjoint(axes):
            return self.unknown(shape)
        summed = {
            unknown: (factor.power, steps)
            for unknown, factor in element.factors.items()
            if set(steps := tuple([factor.steps[axis] for axis in axes])) - {None}
        }
        if not summed:
            return replace(element, number=element.number * math.prod(sizes)).moved(shape, rest)
        inside = replace(element, factors={u: element.factors[u] for u in summed})
        outside = replace(
            element, factors={u: f for u, f in element.factors.items() if u not in summed}
        )
        steps = tuple([step and self._number(step) for step in map(inside.steps, rest)])
        total = self._number((frozenset(summed.items()), sizes))
        whole = Element(shape, 1.0, {total: Factor(1, steps)})
        return self.product(shape, outside.moved(shape, rest), whole)

    def _number(self, formula: Hashable) -> int:
        return self._numbers.setdefault(formula, len(self._numbers))


def pinned_in(elements: Iterable[Element]) -> frozenset[int]:
    return frozenset(axis for element in elements for axis in element.pinned)


def _pinned_together(a: Element, b: Element) -> frozenset[int]:
    """An unknown is the same in both only along the axes on which both step through it alike."""
    shared = a.factors.keys() & b.factors.keys()
    pairs = (zip(a.factors[u].steps, b.factors[u].steps, strict=True) for u in shared)
    apart = {axis for steps in pairs for axis, (ours, theirs) in enumerate(steps) if ours != theirs}
    return a.pinned | b.pinned | apart
