"""One element of an array as a formula, which can be evaluated at a chosen point.

Equal formulas are one object, so a value that is computed twice, or again under remat, is known.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jaxlint.analyses.ownership import is_users_program
from jaxlint.graph import Graph, Op, Value, primitives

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
    name: getattr(operator, name) for name in "eq ge gt le lt ne".split()
}
LOGIC = frozenset({"and", "not", "or", "reduce_and", "reduce_or"})
REDUCTIONS = frozenset({"reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum"})
_EVALUATED = {*ARITHMETIC, *COMPARISONS, *LOGIC, *REDUCTIONS, "argmax", "is_finite", "select_n"}
# Nothing is known of the results of these, except that the same operands give the same result.
_PICKS = frozenset("concatenate dot_general dynamic_slice gather iota slice stack".split())
_UNCHANGED = primitives.LAYOUT | {"real", "stop_gradient"}
_FOLLOWED = _EVALUATED | _PICKS | _UNCHANGED | {"integer_pow"}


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


class Terms:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._of_value: dict[Value, Term] = {}
        self._by_structure: dict[Hashable, Term] = {}
        programs = (e for e in graph.events if not e.calls and is_users_program(graph, e))
        self._arguments = {value for event in programs for value in event.inputs}

    def of(self, value: Value) -> Term:
        known, pending = self._of_value, [value]
        while pending:
            parts = self._parts(pending[-1]) if pending[-1] not in known else []
            if missing := [part for part in parts if part not in known]:
                pending += missing
            elif (latest := pending.pop()) not in known:
                term = self._combine(latest, [known[part] for part in parts])
                # A program's next call may be given something else.
                is_variable = term.is_constant and latest in self._arguments
                known[latest] = self._unknown(latest) if is_variable else term
        return known[value]

    def maker(self, term: Term, within: Value) -> Op | None:
        """The equation that computes a term on the way to a value."""
        pending, seen = [within], {within}
        for value in pending:
            parts = self._parts(value)
            if self.of(value) is term and all(self.of(part) is not term for part in parts):
                return value.producer
            pending += [part for part in parts if part not in seen]
            seen.update(parts)
        return None

    def _parts(self, value: Value) -> list[Value]:
        op = value.producer
        source = self._graph.source(value)
        # Under pytest, a program's operands are placeholders of no particular type.
        if source is not value and source.type.dtype == value.type.dtype:
            return [source]
        if op is None or op.primitive not in _FOLLOWED:
            return []
        if op.primitive in _UNCHANGED:
            return [op.inputs[op.outputs.index(value)]]
        return op.inputs

    def _combine(self, value: Value, parts: list[Term]) -> Term:
        op = value.producer
        if parts and (op is None or op.scopes or op.primitive in _UNCHANGED):
            return parts[0]
        if (
            value.bounds
            and value.bounds[0] == value.bounds[1]
            and not any(n > 1 for n in value.type.shape)
        ):
            return self._number(value.bounds[0])
        if op is None or op.primitive not in _FOLLOWED:
            return self._unknown(value)
        if op.primitive == "integer_pow":
            return self._term("pow", value, (parts[0], self._number(op.params["exponent"])))
        if op.primitive == "dot_general" and parts[0] is parts[1]:
            return self._term("reduce_sum", value, (self._term("square", value, (parts[0],)),))
        if op.primitive == "argmax":  # How `jnp.select` finds the first test that holds.
            tests = parts[0].operands if parts[0].kind in ("concatenate", "stack") else ()
            is_choice = tests and parts[0].is_boolean
            return self._term("argmax", value, tests) if is_choice else self._unknown(value)
        is_shaped = op.primitive in _PICKS or op.primitive in REDUCTIONS
        detail = (value.type.shape, *op.params.values()) if is_shaped else None
        return self._term(op.primitive, value, tuple(parts), detail)

    def _unknown(self, value: Value) -> Term:
        return self._term("unknown", value, (), value)

    def _number(self, number: float) -> Term:
        return self._by_structure.setdefault(
            float(number), Term("number", (), float(number), 1, False, True)
        )

    def _term(
        self, kind: str, like: Value, operands: tuple[Term, ...], detail: Hashable = None
    ) -> Term:
        key = (kind, operands, detail)
        if key not in self._by_structure:
            # Steps of the golden ratio spread these evenly, and never repeat.
            arbitrary = 0.3 + 0.6 * (len(self._by_structure) * 0.6180339887 % 1)
            elements, is_boolean = math.prod(like.type.shape), like.type.dtype == "bool"
            is_constant = kind in _EVALUATED and all(part.is_constant for part in operands)
            self._by_structure[key] = Term(
                kind, operands, arbitrary, elements, is_boolean, is_constant
            )
        return self._by_structure[key]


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
            found = self._evaluate(term, depth - 1) if depth and term.kind in _EVALUATED else None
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
