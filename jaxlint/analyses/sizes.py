"""Whether the source takes an array's size from one of the function's own arrays."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from jaxlint.shared.record import Frame
from jaxlint.source import flow, scopes, syntax
from jaxlint.source.file import Function, SourceFile, last_name, root_name
from jaxlint.source.sources import Sources


def takes_size_from_an_argument(sources: Sources, node: ast.expr, stack: Sequence[Frame]) -> bool:
    """Follow `node`, which is in the first frame of `stack`, through names and up the calls."""
    source = sources[stack[0].path]
    caller = sources[stack[1].path].call_at(stack[1]) if len(stack) > 1 else None
    seen, pending = {node}, [node]
    while pending:
        for part in _outside_dtypes(pending.pop()):
            if (measured := _measured_array(part)) and _is_local(source, measured):
                return True
            if isinstance(part, ast.Name):
                fresh = set(flow.assigned_values(source, part)) - seen
                seen |= fresh
                pending += fresh
                passed = flow.passed_value(source, part, caller) if caller else None
                if passed and takes_size_from_an_argument(sources, passed, stack[1:]):
                    return True
    return False


def _outside_dtypes(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Attribute) and node.attr == "dtype":
        return []
    return [node, *(part for child in syntax.children(node) for part in _outside_dtypes(child))]


def _measured_array(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.Attribute) and node.attr in ("shape", "size"):
        return node.value
    if (
        isinstance(node, ast.Call)
        and node.args
        and last_name(node.func) in ("len", "shape", "size")
    ):
        return node.args[0]
    return None


def _is_local(source: SourceFile, array: ast.expr) -> bool:
    name = root_name(array)
    scope = scopes.scope_of(source, name) if name and name.id != "self" else None
    return isinstance(scope, Function)
