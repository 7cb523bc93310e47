"""Where the names in an expression get their values."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxlint.source.file import Function, SourceFile


def binding_scope(source: SourceFile, name: ast.Name) -> ast.AST | None:
    """The function or module in which `name` is bound."""
    for scope in source.enclosing(name):
        if isinstance(scope, Function | ast.Module) and (
            name.id in parameter_names(scope) or any(_assignments(scope, name.id))
        ):
            return scope
    return None


def assigned_values(source: SourceFile, name: ast.Name) -> list[ast.expr]:
    """The expressions that `name` may hold at this use. Unpacking gives the whole right side."""
    scope = binding_scope(source, name)
    if scope is None:
        return []
    use = (name.lineno, name.col_offset)
    assignments = list(_assignments(scope, name.id))
    earlier = [(s, v) for s, v in assignments if (s.end_lineno or 0, s.end_col_offset or 0) <= use]
    runs_later = next(s for s in source.enclosing(name) if isinstance(s, Function | ast.Module))
    if runs_later is not scope:
        return [value for _, value in assignments]
    # An assignment in a block that also holds the use hides those before it.
    blocks = set(source.enclosing(name))
    values: list[ast.expr] = []
    for statement, value in reversed(earlier):
        values.append(value)
        if source.parents[statement] in blocks and not isinstance(statement, ast.AugAssign):
            break
    return values


def passed_value(source: SourceFile, name: ast.Name, call: ast.Call) -> ast.expr | None:
    """If `name` is a parameter, what `call`, a call of its function, gives for it."""
    function = binding_scope(source, name)
    if not isinstance(function, Function) or name.id not in parameter_names(function):
        return None
    for keyword in call.keywords:
        if keyword.arg == name.id:
            return keyword.value
    positional = [p.arg for p in (*function.args.posonlyargs, *function.args.args)]
    if positional[:1] in (["self"], ["cls"]):
        del positional[0]
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    return dict(zip(positional, call.args, strict=False)).get(name.id)


def returned_values(source: SourceFile, call: ast.Call) -> Iterator[ast.expr]:
    """What a call may return, if it calls a function of this file."""
    callee = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    if source.qualified_name(call.func) is None:
        for function in source.parents:
            if isinstance(function, ast.FunctionDef) and function.name == callee:
                for node in _in_scope(function):
                    if isinstance(node, ast.Return) and node.value:
                        yield node.value


def parameter_names(scope: ast.AST) -> list[str]:
    if not isinstance(scope, Function):
        return []
    return [node.arg for node in ast.iter_child_nodes(scope.args) if isinstance(node, ast.arg)]


def _assignments(scope: ast.AST, name: str) -> Iterator[tuple[ast.stmt, ast.expr]]:
    for node in _in_scope(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for value in _unpacked(target, node.value, name):
                    yield node, value


def _unpacked(target: ast.expr, value: ast.expr, name: str) -> Iterator[ast.expr]:
    if isinstance(target, ast.Name) and target.id == name:
        yield value
    elif isinstance(target, ast.Starred):
        yield from _unpacked(target.value, value, name)
    elif isinstance(target, ast.Tuple | ast.List):
        parts = [value] * len(target.elts)
        if isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(parts):
            parts = value.elts
        for element, part in zip(target.elts, parts, strict=True):
            yield from _unpacked(element, part, name)


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, Function | ast.ClassDef | ast.expr):
            yield child
            yield from _in_scope(child)
