"""The value of a formula at a chosen point."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import NamedTuple

from jaxlint.rule.dataflow import Term

DEEPEST = 32


class Element(NamedTuple):
    number: float
    # False if it is arbitrary, and so shows nothing.
    is_fixed: bool
    # Where it first stopped being finite.
    cause: Term | None = None


class Point:
    """Some terms are given values. What does not depend on them is finite, and not zero."""

    def __init__(self, given: Mapping[Term, float], elements: int, inverted: bool = False) -> None:
        """The values hold for one of so many `elements`. `inverted` picks other arbitrary ones."""
        self._elements, self._inverted = elements, inverted
        self._known = {term: Element(number, True) for term, number in given.items()}

    def truth(self, term: Term) -> bool | None:
        element = self.at(term)
        return bool(element.number) if element.is_fixed else None

    def at(self, term: Term, depth: int = DEEPEST) -> Element:
        if term.kind == "number":
            return Element(term.number, True)
        if term not in self._known:
            found = self._evaluate(term, depth - 1) if depth and term.traits.evaluable else None
            if not found or not (found.is_fixed or (found.number and math.isfinite(found.number))):
                found = Element(1 / term.number if self._inverted else term.number, False)
            self._known[term] = found
        return self._known[term]

    def _evaluate(self, term: Term, depth: int) -> Element | None:
        parts = [self.at(operand, depth) for operand in term.operands]
        if term.traits.reduction:
            # One element does not decide a sum over others, whose values are not the given ones.
            is_zero = term.is_constant and parts[0].number == 0
            is_one_row = term.elements >= self._elements and not term.is_constant
            return parts[0] if is_zero or is_one_row else None
        if term.kind == "select_n":
            is_known = parts[0].is_fixed and parts[0].number in range(len(parts) - 1)
            return parts[1 + int(parts[0].number)] if is_known else None
        if term.kind == "argmax":
            first = next((i for i, part in enumerate(parts) if part.number), 0)
            return Element(first, True) if parts[first].is_fixed else None
        if term.traits.logic:
            return _logic(term.kind, parts) if term.is_boolean else None
        if term.kind == "sub" and term.operands[0] is term.operands[1]:
            return Element(0.0, True)  # As `x[:, None] - x` is, on its diagonal.
        numbers = [part.number for part in parts]
        pairs = list(zip(term.operands, parts, strict=True))
        is_fixed = term.is_constant or any(p.is_fixed and not t.is_constant for t, p in pairs)
        if term.traits.arithmetic is None:
            test = getattr(operator, term.kind) if term.traits.comparison else math.isfinite
            return Element(float(test(*numbers)), True) if is_fixed else None
        try:
            number = term.traits.arithmetic(*numbers)
        except ValueError:
            number = math.nan
        except OverflowError:
            number = math.inf
        causes = (part.cause for part in parts if part.cause)
        return Element(number, is_fixed, None if math.isfinite(number) else next(causes, term))


def _logic(kind: str, parts: list[Element]) -> Element | None:
    truths = [bool(part.number) if part.is_fixed else None for part in parts]
    decisive = kind == "or"
    if kind != "not" and decisive in truths:
        return Element(float(decisive), True)
    if None in truths:
        return None
    return Element(float(not truths[0] if kind == "not" else truths[0] is True), True)
