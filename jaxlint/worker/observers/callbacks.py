"""Add to project code the calls by which the observers see it. None changes what it computes."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterator
from typing import Any

from ..script.rewriting import Rewriter, placed, runtime_call, statement
from ..script.syntax import last_name
from .paths import Path, path_of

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


class Callbacks(Rewriter):
    def __init__(self, path: str, functions: list[tuple[str, Any]]) -> None:
        """Functions are numbered by their place in the list."""
        self._path, self._functions = path, functions
        text = "".join(linecache.getlines(path))
        self._has_clock = bool(_CLOCKS.search(text))
        self._renamed = set(re.findall(r"\bas (\w+)", text))
        # For each function being visited, the names that it declares global or nonlocal.
        self._declared: list[set[str]] = []

    def visit_function(self, node: Any) -> Any:
        self._declared.append(set())
        new = self.generic_visit(node)
        self._declared.pop()
        first = int(ast.get_docstring(node, clean=False) is not None)
        new.body.insert(first, statement(self._entry(node, node.body[0])))
        return new

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        new = self.generic_visit(node)
        values = [self._entry(node, node.body), *self._change_callbacks(node.body), new.body]
        new.body = placed(ast.BoolOp(ast.Or(), values), node.body)
        return new

    def _visit_declaration(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        for declared in self._declared[-1:]:
            declared.update(node.names)
        return node

    visit_Global = visit_Nonlocal = _visit_declaration

    def visit_Call(self, node: ast.Call) -> Any:
        new, name = self.generic_visit(node), last_name(node.func)
        has_arguments = bool(node.args or node.keywords)
        is_bare = isinstance(node.func, ast.Name)
        may_be_clock = _CLOCKS.fullmatch(name) or (is_bare and name not in ("super", "locals"))
        may_be_sampler = name in _SAMPLERS or (is_bare and name in self._renamed)
        may_be_sampler &= all(keyword.arg != "random_state" for keyword in node.keywords)
        if may_be_sampler or (self._has_clock and may_be_clock and not has_arguments):
            new.func = runtime_call("called", node, new.func, has_arguments)
        return new

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.with_clocks(node, self.generic_visit(node))

    def with_clocks(self, node: ast.AST, new: Any) -> Any:
        """`new` is the copy of `node`, which may subtract one reading of a clock from another."""
        if self._has_clock and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            left = node.left
            if isinstance(node.right, _SIMPLE) and (
                isinstance(left, _SIMPLE) or (isinstance(left, ast.Call) and not left.args)
            ):
                new.left = runtime_call("minuend", node, new.left)
                new.right = runtime_call("subtrahend", node, new.right)
        return new

    def visit_statement(self, node: Any) -> list[Any]:
        callbacks = list(map(statement, self._change_callbacks(node))) if self._declared else []
        new = self.generic_visit(node)
        return [*callbacks, new] if isinstance(node, ast.Return) else [new, *callbacks]

    visit_AnnAssign = visit_statement

    def _change_callbacks(self, node: ast.AST) -> list[ast.expr]:
        return [runtime_call("changed", node, *change) for change in self._changes(node)]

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
        self._functions.append((self._path, function))
        return runtime_call("entered", like, len(self._functions) - 1)


def _is_position(arguments: list[ast.expr]) -> bool:
    """Whether `pop` takes the next item, and not the one under a key."""
    return all(isinstance(a, ast.Constant) and a.value == 0 for a in arguments)
