"""Assignments that nothing reads."""

from __future__ import annotations

import ast

from jaxlint.rule.syntax import CLOCK, SourceFile, called_name, scopes, uses_counter


def is_never_read(source: SourceFile, assignment: ast.Assign) -> bool:
    """Whether its variable is assigned again, or goes out of scope, before anything reads it."""
    target = assignment.targets[0]
    if len(assignment.targets) > 1 or not isinstance(target, ast.Name) or target.id == "_":
        return False
    function = scopes.function_around(source, assignment)
    scope = function or source.tree
    if scopes.scope_of(source, target) is not scope or _is_inspected(source, scope):
        return False
    bound, uses = scopes.bindings_of(source, target), scopes.uses(source, target.id, target)
    if any(scopes.function_around(source, node) is not function for node in (*bound, *uses)):
        return False
    reads = uses + [node for node in bound if isinstance(node, ast.Name) and _reads(source, node)]
    loops = source.loops_around(assignment)
    # A loop's own variable is bound afresh in each iteration.
    is_loop_variable = any(
        isinstance(loop, ast.For) and not set(ast.walk(loop.target)).isdisjoint(bound)
        for loop in loops[:1]
    )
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
    """Whether a later statement of its block, or its own next iteration, assigns before a read."""
    parent, name = source.parents[assignment], ast.unparse(assignment.targets[0])
    block = getattr(parent, "body", [])
    is_tried = any(isinstance(outer, ast.Try) for outer in source.enclosing(assignment))
    is_in_cells = source.notebook and parent is source.tree
    if assignment not in block or is_tried or is_in_cells:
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


def is_benchmarked(source: SourceFile, call: ast.Call) -> bool:
    """Whether a statement, or a loop of it alone, lies just before or between readings of a clock.

    A benchmark computes results only to drop them.
    """

    def reads_clock(statements: list[ast.stmt]) -> bool:
        nodes = (node for statement in statements for node in ast.walk(statement))
        return any(CLOCK.fullmatch(called_name(source, node)) for node in nodes)

    statement = scopes.statement_of(source, call)
    loop = source.parents[statement]
    if isinstance(loop, ast.For) and len(loop.body) == 1:
        statement = loop
    block = getattr(source.parents[statement], "body", [])
    position = block.index(statement) if statement in block else len(block)
    is_warm_up = reads_clock(block[position + 1 : position + 2])
    is_timed = reads_clock(block[position - 1 : position]) and reads_clock(block[position + 1 :])
    return is_warm_up or is_timed


def _is_inspected(source: SourceFile, scope: ast.AST) -> bool:
    return any(node.id in ("eval", "locals", "vars") for node in source.nodes_in(scope, ast.Name))


def _reads(source: SourceFile, binding: ast.Name) -> bool:
    return isinstance(binding.ctx, ast.Del) or isinstance(source.parents[binding], ast.AugAssign)
