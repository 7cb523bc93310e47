"""One element of an array as a formula, and its value at a chosen point."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jaxlint.graph import primitives

DEEPEST = 32


def _divide(a: float, b: float) -> float:
    return a / b if b else math.copysign(math.inf, b) * a


def _power(a: float, b: float) -> float:
    return math.inf if a == 0 and b < 0 else math.pow(a, b)


def _log(a: float) -> float:
    return math.log(a) if a else -math.inf


ARITHMETIC: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in "acos acosh asin atan atan2 atanh cos cosh".split()},
    **{name: getattr(math, name) for name in "erf erfc exp expm1 sin sinh sqrt tan tanh".split()},
    "abs": abs,
    "add": operator.add,
    "add_any": operator.add,
    "cbrt": lambda a: math.copysign(abs(a) ** (1 / 3), a),
    "clamp": lambda low, a, high: min(max(a, low), high),
    "div": _divide,
    "log": _log,
    "log1p": lambda a: _log(1 + a),
    "logistic": lambda a: (1 + math.tanh(a / 2)) / 2,
    "max": max,
    "min": min,
    "mul": operator.mul,
    "neg": operator.neg,
    "one_minus_square": lambda a: 1 - a * a,
    "pow": _power,
    "rsqrt": lambda a: _power(a, -0.5),
    "sign": lambda a: float((a > 0) - (a < 0)),
    "square": lambda a: a * a,
    "sub": operator.sub,
}
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    name: getattr(operator, name) for name in primitives.COMPARISONS
}
LOGIC = frozenset({"and", "not", "or", "reduce_and", "reduce_or"})
REDUCTIONS = frozenset({"reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum"})
EVALUATED = {*ARITHMETIC, *COMPARISONS, *LOGIC, *REDUCTIONS, "argmax", "is_finite", "select_n"}


@dataclass(eq=False, slots=True)
class Term:
    # A primitive, or "number" or "unknown".
    kind: str
    operands: tuple[Term, ...]
    # The number's value. For any other term, an arbitrary one to use if its own is not known.
    number: float
    elements: int
    is_boolean: bool
    is_constant: bool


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
            found = self._evaluate(term, depth - 1) if depth and term.kind in EVALUATED else None
            if not found or not (found.is_fixed or (found.number and math.isfinite(found.number))):
                found = Element(1 / term.number if self._inverted else term.number, False)
            self._known[term] = found
        return self._known[term]

    def _evaluate(self, term: Term, depth: int) -> Element | None:
        parts = [self.at(operand, depth) for operand in term.operands]
        if term.kind in REDUCTIONS:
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
        if term.kind in LOGIC:
            return _logic(term.kind, parts) if term.is_boolean else None
        if term.kind == "sub" and term.operands[0] is term.operands[1]:
            return Element(0.0, True)  # As `x[:, None] - x` is, on its diagonal.
        numbers = [part.number for part in parts]
        pairs = list(zip(term.operands, parts, strict=True))
        is_fixed = term.is_constant or any(p.is_fixed and not t.is_constant for t, p in pairs)
        if term.kind not in ARITHMETIC:
            test = COMPARISONS.get(term.kind, math.isfinite)
            return Element(float(test(*numbers)), True) if is_fixed else None
        try:
            number = ARITHMETIC[term.kind](*numbers)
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
