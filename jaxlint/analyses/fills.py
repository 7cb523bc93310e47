"""Find the NumPy call behind an array that only repeats one value."""

from __future__ import annotations

import ast

from jaxlint.source import flow, scopes
from jaxlint.source.file import Function, SourceFile

_FILLS = {f"numpy.{name}{like}" for name in ("zeros", "ones", "full") for like in ("", "_like")}


def fill_calls(source: SourceFile) -> list[ast.Call]:
    calls = source.calls_of(*sorted(name.removeprefix("numpy.") for name in _FILLS))
    return [call for call in calls if source.qualified_name(call.func) in _FILLS]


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


def array_filled_like(source: SourceFile, call: ast.Call) -> str | None:
    """`x`, if this is `np.zeros(x.shape)` or the like and `x` belongs to the function."""
    shape = call.args[0] if call.args and source.qualified_name(call.func) in _FILLS else None
    if isinstance(shape, ast.Attribute) and shape.attr == "shape":
        model = shape.value
        if isinstance(model, ast.Name) and isinstance(scopes.scope_of(source, model), Function):
            return model.id
    return None


def is_operand(source: SourceFile, node: ast.AST) -> bool:
    """Whether an array goes straight into arithmetic or JAX, itself or under a name."""
    parent = source.parents[node]
    if isinstance(parent, ast.Assign) and isinstance(name := parent.targets[0], ast.Name):
        uses = scopes.uses(source, name.id, name)
        return any(is_operand(source, u) for u in uses if node in flow.assigned_values(source, u))
    if isinstance(parent, ast.Call):
        return (source.qualified_name(parent.func) or "").startswith("jax.")
    return isinstance(parent, ast.BinOp)


def _is_written_to(source: SourceFile, name: ast.Name) -> bool:
    """A buffer that starts as zeros and is filled in later cannot become a scalar."""
    parents = ((use, source.parents[use]) for use in scopes.uses(source, name.id, name))
    return any(
        isinstance(item, ast.Subscript) and item.value is use and isinstance(item.ctx, ast.Store)
        for use, item in parents
    )
