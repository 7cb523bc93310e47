"""Compile project code so that the dry run controls its loops, assertions and stated results.

The file's own code keeps its positions, so tracebacks and findings point at the real text.
"""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, SimpleNamespace
from typing import Any

from . import run_state
from .observers.probes import Probes

RUNTIME = "__jaxlint__"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def install_runtime() -> None:
    loops, observers = run_state.current.loops, run_state.current.observers
    runtime = SimpleNamespace(
        over=loops.over,
        enter_while=loops.enter_while,
        keep_going=loops.keep_going,
        excuse=_excuse,
        called=observers.called,
        minuend=observers.timing.minuend,
        subtrahend=observers.timing.subtrahend,
        entered=observers.side_effects.entered,
        changed=observers.side_effects.changed,
        stated=lambda key: functools.partial(run_state.current.returns.replacement, key),
    )
    setattr(builtins, RUNTIME, runtime)


def compile_statements(statements: Sequence[ast.stmt], path: str, flags: int = 0) -> CodeType:
    tree = _Instrumenter(path).visit(ast.Module(list(statements), []))
    functions = run_state.current.observers.side_effects.functions
    tree = Probes("".join(linecache.getlines(path)), _call, functions).visit(tree)
    code: CodeType = compile(tree, path, "exec", flags, dont_inherit=True)
    return code


def _excuse(line: int) -> bool:
    """Whether an assertion may have failed only because this is a dry run."""
    current = run_state.current
    place = (sys._getframe(1).f_code.co_filename, line)
    return place in current.guesses.unsure_assertions or current.loops.cuts > 0


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self._path = path
        self._scopes: list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef] = []

    def visit(self, node: ast.AST) -> Any:
        # Expressions hold no statements, and are most of a file.
        return node if isinstance(node, ast.expr | ast.arguments) else super().visit(node)

    @property
    def _in_generator(self) -> bool:
        """A generator's consumer decides when it stops, and may need every item."""
        nodes = _within(self._scopes[-1]) if self._scopes else ()
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)

    def _visit_scope(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> ast.AST:
        self._scopes.append(node)
        self.generic_visit(node)
        name = ".".join(scope.name for scope in self._scopes)
        if key := run_state.current.returns.key_for(self._path, name):
            node.decorator_list.append(_call("stated", node, ast.Constant(key)))
        self._scopes.pop()
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _visit_scope

    def visit_For(self, node: ast.For) -> ast.AST:
        facts = _facts(node)
        self.generic_visit(node)
        if not self._in_generator:
            node.iter = _call("over", node.iter, node.iter, *facts)
        return node

    def visit_While(self, node: ast.While) -> Any:
        facts = _facts(node)
        self.generic_visit(node)
        if self._in_generator:
            return node
        line = ast.Constant(node.lineno)
        test = ast.BoolOp(ast.And(), [_call("keep_going", node.test, line), node.test])
        node.test = ast.copy_location(test, node.test)
        entry = ast.Expr(_call("enter_while", node.test, line, *facts))
        return [ast.copy_location(entry, node.test), node]

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        excuse = _call("excuse", node.test, ast.Constant(node.lineno))
        node.test = ast.copy_location(ast.BoolOp(ast.Or(), [node.test, excuse]), node.test)
        return node


def _call(method: str, like: ast.AST, *args: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(RUNTIME, ast.Load()), method, ast.Load())
    call = ast.copy_location(ast.Call(function, list(args), []), like)
    return ast.fix_missing_locations(call)


def _facts(loop: ast.For | ast.While) -> list[ast.expr]:
    """Whether a turn can end early, whether it fills a container, the lists that it grows, and
    whether a turn depends on what only some earlier ones set."""
    nodes = list(_within(loop))
    inner_loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
    in_inner_loops = {node for inner in inner_loops for node in _within(inner)}
    exits_early = any(
        isinstance(node, ast.Return)
        or (isinstance(node, ast.Break | ast.Continue) and node not in in_inner_loops)
        for node in nodes
    )
    stores = any(
        (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.AugAssign) and isinstance(node.value, ast.List | ast.Tuple))
        or (isinstance(node, ast.Name) and node.id == "setattr")
        for node in nodes
    )
    lists = {
        ast.unparse(node.value)
        for node in nodes
        if isinstance(node, ast.Attribute)
        and node.attr in ("append", "extend")
        and not any(isinstance(part, ast.Call) for part in ast.walk(node.value))
    }
    names = ast.Tuple([ast.Constant(name) for name in sorted(lists)], ast.Load())
    return [
        ast.Constant(exits_early),
        ast.Constant(stores),
        names,
        ast.Constant(_keeps_state(nodes)),
    ]


def _keeps_state(nodes: list[ast.AST]) -> bool:
    def names(among: Iterable[ast.AST], context: type) -> set[str]:
        return {n.id for n in among if isinstance(n, ast.Name) and isinstance(n.ctx, context)}

    in_branches = {inner for n in nodes if isinstance(n, ast.If) for inner in _within(n)}
    others = [node for node in nodes if node not in in_branches]
    return bool(
        (names(in_branches, ast.Store) - names(others, ast.Store)) & names(others, ast.Load)
    )


def _within(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `node` that run in its scope."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _within(child)
