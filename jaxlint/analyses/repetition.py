"""How often the calls in a function run, as far as its source says."""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import last_name
from jaxlint.source.syntax import DEFINITIONS, Comprehension, children, statements

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
_PASS_THROUGH = ("enumerate", "list", "reversed", "sorted", "tqdm", "zip")
_BRANCHES = (ast.If, ast.IfExp, ast.Match, ast.ExceptHandler)
_OPAQUE = frozenset({*DEFINITIONS, ast.Name, ast.Constant})


class Frequency(NamedTuple):
    """How often a call runs for each run of its function, or of the condition that it is under."""

    times: float = 1
    is_conditional: bool = False

    def within(self, outer: float) -> float:
        """Under a condition, a loop further out says nothing of how often it runs."""
        return self.times if self.is_conditional else self.times * outer


def own_calls(function: Expression) -> list[ast.Call]:
    """The calls in a function's own scope, in the order of the source."""
    calls, pending = [], children(function.node)[::-1]
    while pending:
        node = pending.pop()
        if type(node) is ast.Call:
            calls.append(node)
        if type(node) not in _OPAQUE:
            pending += children(node)[::-1]
    return calls


def runs_of(resolver: Resolver, function: Expression, call: ast.Call) -> Frequency:
    count = 1.0
    for child, node in itertools.pairwise([call, *function.source.enclosing(call)]):
        if isinstance(node, _BRANCHES) and child is not getattr(node, "test", None):
            return Frequency(count, is_conditional=True)
        if node is function.node:
            break
        count *= _times_within(resolver, function.at(node), child)
    return Frequency(count)


def number_value(resolver: Resolver, expression: Expression, depth: int = 8) -> float | None:
    node = expression.node
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if isinstance(node, ast.Name) and depth and (value := resolver.value_of(expression, node)):
        return number_value(resolver, value, depth - 1)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        left, right = (
            number_value(resolver, expression.at(n), depth) for n in (node.left, node.right)
        )
        try:
            return None if left is None or right is None else _OPERATORS[type(node.op)](left, right)
        except (ArithmeticError, ValueError):
            return None
    return None


def _times_within(resolver: Resolver, parent: Expression, child: ast.AST) -> float:
    node = parent.node
    if isinstance(node, ast.For | ast.While) and child in node.body:
        leaves = (ast.Break, ast.Return, ast.Continue)
        may_leave = any(isinstance(inner, leaves) for inner in statements(node))
        return 1 if may_leave else _turns(resolver, parent, node)
    if isinstance(node, Comprehension) and not isinstance(child, ast.comprehension):
        return math.prod(1 if g.ifs else _turns(resolver, parent, g) for g in node.generators)
    return 1


def _turns(
    resolver: Resolver, place: Expression, loop: ast.For | ast.While | ast.comprehension
) -> float:
    if not isinstance(loop, ast.While):
        return max(1, _length(resolver, place.at(loop.iter)))
    # A loop that runs until a value converges may well stop after a few turns.
    counters = {ast.unparse(n.target) for n in ast.walk(loop) if isinstance(n, ast.AugAssign)}
    test = loop.test
    if isinstance(test, ast.Compare) and ast.unparse(test.left) in counters:
        counts_up = isinstance(test.ops[0], ast.Lt | ast.LtE)
        bound = number_value(resolver, place.at(test.comparators[0])) or math.inf
        return max(1, bound) if counts_up else 1
    return math.inf if isinstance(test, ast.Constant) else 1


def _length(resolver: Resolver, items: Expression, depth: int = 4) -> float:
    node = items.node
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return len(node.elts)
    if isinstance(node, ast.Name) and depth and (value := resolver.value_of(items, node)):
        is_spelled_out = isinstance(value.node, ast.List | ast.Tuple | ast.Set | ast.Name)
        length = _length(resolver, value, depth - 1)
        if is_spelled_out or length > 1:
            return length
    if isinstance(node, ast.Call):
        callee = last_name(node.func)
        if callee in ("range", "trange"):
            bounds = [number_value(resolver, items.at(arg)) for arg in node.args]
            known = [int(bound) for bound in bounds if bound is not None and abs(bound) < 1e18]
            is_range = 0 < len(known) == len(bounds) <= 3 and known[2:] != [0]
            return len(range(*known)) if is_range else math.inf
        if callee in _PASS_THROUGH and node.args and depth:
            parts = node.args if callee == "zip" else node.args[:1]
            return min(_length(resolver, items.at(part), depth - 1) for part in parts)
    # Data is long. Layers, dictionaries and lists of settings are not.
    words = ("batch", "data", "loader", "stream", "_ds", "iter", "epoch", "step")
    return math.inf if any(word in ast.unparse(node).lower() for word in words) else 1
