"""Names that may hold another array in a real run, where no loop is cut short."""

from __future__ import annotations

import ast

from jaxlint.rule import Graph, Sources
from jaxlint.rule.dataflow import loop_of
from jaxlint.rule.record import LoopCut
from jaxlint.rule.syntax import SourceFile


def names_left_stale(graph: Graph, sources: Sources, event: int) -> set[str]:
    """What a skipped iteration, before this event, may have assigned under a condition."""
    names: set[str] = set()
    for cut in (cut for cut in graph.record.observed(LoopCut) if cut.event <= event):
        source, loop = sources[cut.loop.path], loop_of(sources, cut)
        for branch in source.nodes_in(loop, ast.If) if loop else ():
            places = (p for p in ast.walk(branch) if _is_assigned(p))
            names.update(ast.unparse(p) for p in places if not _aliases_the_best(source, p))
    return names


def _is_assigned(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)


def _aliases_the_best(source: SourceFile, place: ast.AST) -> bool:
    """As in `if loss < least: least, best = loss, params`, which makes no lasting array."""
    statement = next(node for node in source.enclosing(place) if isinstance(node, ast.stmt))
    branch = source.parents[statement]
    if not isinstance(branch, ast.If) or not isinstance(statement, ast.Assign):
        return False
    compared = {ast.unparse(node) for node in ast.walk(branch.test)}
    keeps_a_record = any(_is_assigned(n) and ast.unparse(n) in compared for n in ast.walk(branch))
    leaves = any(isinstance(node, ast.Break | ast.Return) for node in branch.body)
    is_alias = not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return keeps_a_record and is_alias and statement in branch.body and not leaves
