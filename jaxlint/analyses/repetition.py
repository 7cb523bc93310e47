"""How often the calls in a function run, as far as its source says."""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from jaxlint.analyses.uses import called_name, uses_name
from jaxlint.shared.libraries import is_within
from jaxlint.source import scopes
from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import SourceFile, is_on_self, last_name
from jaxlint.source.syntax import Comprehension, arguments, nodes_run_by, statements

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
_PASS_THROUGH = ("enumerate", "list", "reversed", "sorted", "tqdm", "zip")
_LONG = ("itertools.count", "itertools.cycle", "tensorflow_datasets", "torch.utils.data")
_BRANCHES = (ast.If, ast.IfExp, ast.Match, ast.ExceptHandler)


class Frequency(NamedTuple):
    """How often a call runs for each run of its function, or of the condition that it is under."""

    times: float = 1
    is_conditional: bool = False

    def within(self, outer: float) -> float:
        """Under a condition, a loop further out says nothing of how often it runs."""
        return self.times if self.is_conditional else self.times * outer


def own_calls(function: Expression) -> list[ast.Call]:
    """The calls in a function's own scope, in the order of the source."""
    return [node for node in nodes_run_by(function.node) if type(node) is ast.Call]


def runs_of(resolver: Resolver, function: Expression, call: ast.Call) -> Frequency:
    count = 1.0
    for child, node in itertools.pairwise([call, *function.source.enclosing(call)]):
        if isinstance(node, _BRANCHES) and child is not getattr(node, "test", None):
            return Frequency(count, is_conditional=True)
        if node is function.node:
            break
        count *= _times_within(resolver, function.at(node), child, call)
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


def _times_within(resolver: Resolver, parent: Expression, child: ast.AST, call: ast.Call) -> float:
    node = parent.node
    if isinstance(node, ast.For | ast.While) and child in node.body:
        leaves = (ast.Break, ast.Return, ast.Continue)
        may_leave = any(isinstance(inner, leaves) for inner in statements(node))
        unknown = math.inf if _trains(parent.source, node, call) else 1
        return 1 if may_leave else _iterations(resolver, parent, node, unknown)
    if isinstance(node, Comprehension) and not isinstance(child, ast.comprehension):
        return math.prod(1 if g.ifs else _iterations(resolver, parent, g) for g in node.generators)
    return 1


def _trains(source: SourceFile, loop: ast.For | ast.While, call: ast.Call) -> bool:
    """Whether each iteration goes on from the last, as on data and not on a list of settings."""
    given = {n.id for part in arguments(call) for n in ast.walk(part) if isinstance(n, ast.Name)}
    names = [name for name in source.nodes_in(loop, ast.Name) if name.id in given]
    stores = [name for name in names if isinstance(name.ctx, ast.Store)]
    statement = scopes.statement_of(source, call)
    set_before = {name.id for name in stores if name.lineno < statement.lineno}
    if {name.id for name in stores} - set_before:
        return True
    # A method may update its object, and NNX updates its modules in place.
    is_given_modules = bool(given - set_before) and uses_name(source, "flax.nnx")
    return bool(set_before) and (is_on_self(call.func) or is_given_modules)


def _iterations(
    resolver: Resolver,
    place: Expression,
    loop: ast.For | ast.While | ast.comprehension,
    unknown: float = 1,
) -> float:
    if not isinstance(loop, ast.While):
        return max(1, _length(resolver, place.at(loop.iter), unknown))
    # A loop that runs until a value converges may well stop after a few iterations.
    counters = {ast.unparse(n.target) for n in ast.walk(loop) if isinstance(n, ast.AugAssign)}
    test = loop.test
    if isinstance(test, ast.Compare) and ast.unparse(test.left) in counters:
        counts_up = isinstance(test.ops[0], ast.Lt | ast.LtE)
        bound = number_value(resolver, place.at(test.comparators[0])) or math.inf
        return max(1, bound) if counts_up else 1
    return math.inf if isinstance(test, ast.Constant) else 1


def _length(resolver: Resolver, items: Expression, unknown: float, depth: int = 4) -> float:
    node = items.node
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return len(node.elts)
    if isinstance(node, ast.Name) and depth and (value := resolver.value_of(items, node)):
        return _length(resolver, value, unknown, depth - 1)
    if isinstance(node, ast.Call):
        callee = last_name(node.func)
        if callee in ("range", "trange"):
            bounds = [number_value(resolver, items.at(arg)) for arg in node.args]
            known = [int(bound) for bound in bounds if bound is not None and abs(bound) < 1e18]
            is_range = 0 < len(known) == len(bounds) <= 3 and known[2:] != [0]
            return len(range(*known)) if is_range else math.inf
        if callee in _PASS_THROUGH and node.args and depth:
            parts = node.args if callee == "zip" else node.args[:1]
            return min(_length(resolver, items.at(part), unknown, depth - 1) for part in parts)
        if is_within(called_name(items.source, node), _LONG):
            return math.inf
        if callee in ("items", "keys", "values"):
            return 1
    return unknown
