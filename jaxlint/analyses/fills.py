"""Find the NumPy call behind an array that only repeats one value."""

from __future__ import annotations

import ast

from jaxlint.source import flow
from jaxlint.source.file import SourceFile

_FILLS = {f"numpy.{name}{like}" for name in ("zeros", "ones", "full") for like in ("", "_like")}


def fill_call(source: SourceFile, node: ast.expr, depth: int = 8) -> ast.Call | None:
    """The `np.zeros(...)` or the like that `node` is, perhaps named, cast or scaled."""
    parts: list[ast.expr] = []
    if isinstance(node, ast.Call):
        if source.qualified_name(node.func) in _FILLS:
            return node
        parts = list(flow.returned_values(source, node))
        if isinstance(node.func, ast.Attribute) and node.func.attr == "astype":
            parts = [node.func.value]
    elif isinstance(node, ast.BinOp):
        parts = [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        parts = [node.operand]
    elif isinstance(node, ast.Name) and not _is_written_to(source, node):
        values = flow.assigned_values(source, node)
        parts = values if len(values) == 1 else []
    found = (fill_call(source, part, depth - 1) for part in parts if depth)
    return next(filter(None, found), None)


def _is_written_to(source: SourceFile, name: ast.Name) -> bool:
    """A buffer that starts as zeros and is filled in later cannot become a scalar."""
    scope = flow.binding_scope(source, name) or source.tree
    return any(
        isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == name.id
        for node in ast.walk(scope)
    )
