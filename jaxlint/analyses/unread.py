"""Assignments that nothing reads."""

from __future__ import annotations

import ast
import re

from jaxlint.analyses.surroundings import uses_counter
from jaxlint.source.file import Function, SourceFile, last_name

_TIMING = re.compile(r"block_until_ready|perf_counter|timeit|\btime\(|%time")


def is_never_read(source: SourceFile, assignment: ast.Assign) -> bool:
    """Whether its variable is assigned again, or goes out of scope, before anything reads it."""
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
    names = (node for node in source.nodes_in(scope, ast.Name) if node.id == target.id)
    reads = [node for node in names if _is_read(source, node)]
    is_closed_over = any(_scope_of(source, node) is not scope for node in reads)
    if is_closed_over or _escapes(source, scope, target.id):
        return False
    if _is_overwritten(source, assignment, reads):
        return True
    if scope is source.tree and not is_loop_variable:
        return False
    end = (assignment.end_lineno or 0, assignment.end_col_offset or 0)
    for node in reads:
        outers = set(source.enclosing(node))
        comes_round = not is_loop_variable and assignment not in outers and outers & set(loops)
        if comes_round or (node.lineno, node.col_offset) >= end:
            return False
    return True


def _is_overwritten(source: SourceFile, assignment: ast.Assign, reads: list[ast.Name]) -> bool:
    """Whether a later statement of its block, or its own next turn, assigns before any read."""
    parent, name = source.parents[assignment], ast.unparse(assignment.targets[0])
    block = getattr(parent, "body", [])
    is_tried = any(isinstance(outer, ast.Try) for outer in source.enclosing(assignment))
    is_in_cells = source.notebook and parent is source.tree
    if assignment not in block or is_tried or is_in_cells or is_timed(source):
        return False
    position = block.index(assignment) + 1
    following = block[position:]
    if isinstance(parent, ast.For) and uses_counter(parent, assignment):
        following += block[:position]
    for statement in following:
        nodes = set(ast.walk(statement))
        if nodes.intersection(reads) or any(isinstance(n, ast.Break | ast.Continue) for n in nodes):
            return False
        if isinstance(statement, ast.Assign) and name in map(ast.unparse, statement.targets):
            return True
    return False


def is_timed(source: SourceFile) -> bool:
    """A benchmark computes results only to drop them."""
    return bool(_TIMING.search(source.text))


def _scope_of(source: SourceFile, node: ast.AST) -> ast.AST:
    return next((o for o in source.enclosing(node) if isinstance(o, Function)), source.tree)


def _escapes(source: SourceFile, scope: ast.AST, name: str) -> bool:
    declarations: list[ast.Global | ast.Nonlocal] = source.nodes_in(scope, ast.Global, ast.Nonlocal)
    return any(name in declaration.names for declaration in declarations) or any(
        node.id in ("eval", "locals", "vars") for node in source.nodes_in(scope, ast.Name)
    )


def _is_read(source: SourceFile, name: ast.Name) -> bool:
    return not isinstance(name.ctx, ast.Store) or isinstance(source.parents[name], ast.AugAssign)
