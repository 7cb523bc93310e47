"""Assignments that nothing reads."""

from __future__ import annotations

import ast

from jaxlint.source.file import Function, SourceFile, last_name


def is_never_read(source: SourceFile, assignment: ast.Assign) -> bool:
    """Whether it binds a function's or a loop's own variable, which nothing can read afterwards."""
    target = assignment.targets[0]
    if len(assignment.targets) > 1 or not isinstance(target, ast.Name) or target.id == "_":
        return False
    scope, around = _scope_of(source, assignment), list(source.enclosing(assignment))
    loops = [o for o in around[: around.index(scope)] if isinstance(o, ast.For | ast.While)]
    # A loop's own variable is bound afresh on each turn.
    is_loop_variable = any(
        last_name(node) == target.id
        for loop in loops[:1]
        if isinstance(loop, ast.For)
        for node in ast.walk(loop.target)
    )
    if (scope is source.tree and not is_loop_variable) or _escapes(source, scope, target.id):
        return False
    end = (assignment.end_lineno or 0, assignment.end_col_offset or 0)
    for node in source.nodes_in(scope, ast.Name):
        if node.id == target.id and _is_read(source, node):
            outers = set(source.enclosing(node))
            is_closure = _scope_of(source, node) is not scope
            comes_round = not is_loop_variable and assignment not in outers and outers & set(loops)
            if is_closure or comes_round or (node.lineno, node.col_offset) >= end:
                return False
    return True


def _scope_of(source: SourceFile, node: ast.AST) -> ast.AST:
    return next((o for o in source.enclosing(node) if isinstance(o, Function)), source.tree)


def _escapes(source: SourceFile, scope: ast.AST, name: str) -> bool:
    declarations: list[ast.Global | ast.Nonlocal] = source.nodes_in(scope, ast.Global, ast.Nonlocal)
    return any(name in declaration.names for declaration in declarations) or any(
        node.id in ("eval", "locals", "vars") for node in source.nodes_in(scope, ast.Name)
    )


def _is_read(source: SourceFile, name: ast.Name) -> bool:
    return not isinstance(name.ctx, ast.Store) or isinstance(source.parents[name], ast.AugAssign)
