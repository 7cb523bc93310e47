"""How often the calls in a function run, as far as its source says."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator

from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import Function, last_name

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
_PASS_THROUGH = ("enumerate", "list", "reversed", "sorted", "tqdm", "zip")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def calls_with_counts(resolver: Resolver, function: Expression) -> Iterator[tuple[ast.Call, float]]:
    """Each call in a function's own scope, and its runs for each run of the function.

    The count is negative for a call under a condition, and then counts from that condition.
    """

    def visit(node: ast.AST, count: float) -> Iterator[tuple[ast.Call, float]]:
        if isinstance(node, ast.Call):
            yield node, count
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, Function | ast.ClassDef):
                yield from visit(child, _count_within(resolver, function.at(node), child, count))

    return visit(function.node, 1)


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


def _count_within(resolver: Resolver, parent: Expression, child: ast.AST, count: float) -> float:
    node = parent.node
    if isinstance(node, ast.If | ast.IfExp | ast.Match | ast.ExceptHandler):
        return count if child is getattr(node, "test", None) else -1
    if isinstance(node, ast.For | ast.While) and child in node.body:
        leaves = (ast.Break, ast.Return, ast.Continue)
        if any(isinstance(inner, leaves) for inner in ast.walk(node)):
            return count
        return count * _turns(resolver, parent, node)
    if isinstance(node, _COMPREHENSIONS) and not isinstance(child, ast.comprehension):
        return count * math.prod(
            1 if g.ifs else _turns(resolver, parent, g) for g in node.generators
        )
    return count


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
