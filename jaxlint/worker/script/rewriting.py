"""Build an instrumented copy of a syntax tree. The original stays, for the runtime to consult."""

from __future__ import annotations

import ast
from typing import Any, TypeVar

RUNTIME = "__jaxlint__"
# These may be read as text, or may hold nothing but names and constants.
_LEFT_ALONE = frozenset({"annotation", "returns", "pattern", "type_params", "ctx", "op", "ops"})
_LOAD = ast.Load()
_Node = TypeVar("_Node", bound=ast.AST)


class Rewriter:
    def visit(self, node: ast.AST) -> Any:
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant:
            return node
        return getattr(self, f"visit_{kind.__name__}", self.generic_visit)(node)

    def generic_visit(self, node: _Node, but: str = "") -> _Node:
        new = copy_of(node)
        for name in node._fields:
            old = None if name in _LEFT_ALONE or name == but else getattr(node, name, None)
            if type(old) is list:
                items = []
                for item in old:
                    visited = self.visit(item) if isinstance(item, ast.AST) else item
                    items += visited if type(visited) is list else [visited]
                setattr(new, name, items)
            elif isinstance(old, ast.AST):
                setattr(new, name, self.visit(old))
        return new


def copy_of(node: _Node) -> _Node:
    new = type(node).__new__(type(node))
    vars(new).update(vars(node))
    return new


def placed(node: _Node, like: Any) -> _Node:
    place = vars(node)
    place["lineno"], place["col_offset"] = like.lineno, like.col_offset
    place["end_lineno"], place["end_col_offset"] = like.end_lineno, like.end_col_offset
    return node


def runtime_call(method: str, like: Any, *args: Any) -> ast.expr:
    """Arguments that are not syntax are constants."""
    # On one line, or Python would place the call at the end of `like`.
    start = _Point(like.lineno, like.col_offset)
    function = placed(ast.Attribute(placed(ast.Name(RUNTIME, _LOAD), start), method, _LOAD), start)
    given = [a if isinstance(a, ast.expr) else placed(ast.Constant(a), start) for a in args]
    return placed(ast.Call(function, given, []), like)


def statement(expression: ast.expr) -> ast.stmt:
    return placed(ast.Expr(expression), expression)


class _Point:
    def __init__(self, line: int, column: int) -> None:
        self.lineno = self.end_lineno = line
        self.col_offset = self.end_col_offset = column
