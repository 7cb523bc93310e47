"""Add to project code the calls by which the observers see it. None changes what it computes."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..syntax import last_name
from .paths import Path, path_of

MakeCall = Callable[..., ast.expr]

_CLOCKS = re.compile(r"(time|perf_counter|monotonic)(_ns)?|default_timer|now|utcnow|clock|timer")
_SAMPLERS = frozenset(
    "Random RandomState bernoulli beta binomial bytes chisquare choice choices default_rng "
    "dirichlet exponential gamma gauss geometric getrandbits gumbel integers laplace logistic "
    "lognormal multinomial multivariate_normal normal normalvariate permutation permuted poisson "
    "rand randint randn random random_sample randrange ranf rvs sample seed shuffle "
    "standard_cauchy standard_exponential standard_gamma standard_normal standard_t triangular "
    "uniform urandom uuid4 weibull".split()
)
_GROWERS = frozenset({"add", "append", "appendleft", "extend", "insert", "setdefault", "update"})
_ADVANCERS = frozenset({"__next__", "pop", "popleft"})
_SIMPLE = (ast.Name, ast.Attribute, ast.Subscript)


class Probes(ast.NodeTransformer):
    def __init__(self, text: str, call: MakeCall, functions: list[ast.AST]) -> None:
        """`call` makes a call of the runtime. Functions are numbered by their place in the list."""
        self._call, self._functions = call, functions
        self._has_clock = "time" in text
        self._has_samplers = any(word in text for word in ("random", "rng", "rvs", "uuid"))
        self._renamed = set(re.findall(r"\bas (\w+)", text))
        # For each function being visited, the names that it declares global or nonlocal.
        self._declared: list[set[str]] = []

    def _visit_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self._declared.append(set())
        self.generic_visit(node)
        self._declared.pop()
        first = int(ast.get_docstring(node, clean=False) is not None)
        node.body.insert(first, self._statement(self._entry(node, node.body[0])))
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = _visit_function

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        probes = self._change_probes(node.body)
        self.generic_visit(node)
        either = ast.BoolOp(ast.Or(), [self._entry(node, node.body), *probes, node.body])
        node.body = ast.copy_location(either, node.body)
        return node

    def _visit_declaration(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        for declared in self._declared[-1:]:
            declared.update(node.names)
        return node

    visit_Global = visit_Nonlocal = _visit_declaration

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = last_name(node.func)
        has_arguments = bool(node.args or node.keywords)
        is_bare = isinstance(node.func, ast.Name)
        may_be_clock = _CLOCKS.fullmatch(name) or (is_bare and name not in ("super", "locals"))
        may_be_sampler = name in _SAMPLERS or (is_bare and name in self._renamed)
        may_be_sampler &= all(keyword.arg != "random_state" for keyword in node.keywords)
        if (self._has_clock and may_be_clock and not has_arguments) or (
            self._has_samplers and may_be_sampler
        ):
            node.func = self._call("called", node, node.func, ast.Constant(has_arguments))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        left = node.left
        may_be_readings = isinstance(node.right, _SIMPLE) and (
            isinstance(left, _SIMPLE) or (isinstance(left, ast.Call) and not left.args)
        )
        self.generic_visit(node)
        if self._has_clock and isinstance(node.op, ast.Sub) and may_be_readings:
            node.left = self._call("minuend", node, node.left)
            node.right = self._call("subtrahend", node, node.right)
        return node

    def _visit_statement(self, node: Any) -> list[ast.stmt]:
        probes = list(map(self._statement, self._change_probes(node))) if self._declared else []
        self.generic_visit(node)
        return [*probes, node] if isinstance(node, ast.Return) else [node, *probes]

    visit_Assign = visit_AnnAssign = visit_AugAssign = _visit_statement
    visit_Expr = visit_Return = _visit_statement

    def _change_probes(self, node: ast.AST) -> list[ast.expr]:
        changes: Iterable[tuple[str, Any]] = self._changes(node)
        return [self._call("changed", node, *map(ast.Constant, change)) for change in changes]

    def _changes(self, statement: ast.AST) -> Iterator[tuple[str, Path]]:
        """What a statement may change that outlives its function."""
        nodes = list(ast.walk(statement))
        read = {path_of(n) for n in nodes if isinstance(getattr(n, "ctx", None), ast.Load)}
        for node in nodes:
            if isinstance(node, ast.Call):
                name, owner = last_name(node.func), getattr(node.func, "value", None)
                if isinstance(node.func, ast.Name) and name == "next" and node.args:
                    name, owner = "__next__", node.args[0]
                advances = name in _ADVANCERS and (name != "pop" or _is_position(node.args))
                if owner and (advances or name in _GROWERS) and (path := path_of(owner)):
                    yield "advance" if advances else "fill", path
            elif isinstance(getattr(node, "ctx", None), ast.Store) and (path := path_of(node)):
                is_sum = isinstance(getattr(statement, "value", None), ast.BinOp)
                is_update = isinstance(statement, ast.AugAssign) or (is_sum and path in read)
                if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant):
                    yield "tally" if isinstance(statement, ast.AugAssign) else "fill", path
                elif len(path) > 1 or any(path[0] in names for names in self._declared[-1:]):
                    yield "update" if is_update else "assign", path

    def _entry(self, function: ast.AST, like: ast.AST) -> ast.expr:
        self._functions.append(function)
        return self._call("entered", like, ast.Constant(len(self._functions) - 1))

    def _statement(self, call: ast.expr) -> ast.stmt:
        return ast.copy_location(ast.Expr(call), call)


def _is_position(arguments: list[ast.expr]) -> bool:
    """Whether `pop` takes the next item, and not the one under a key."""
    return all(isinstance(a, ast.Constant) and a.value == 0 for a in arguments)
