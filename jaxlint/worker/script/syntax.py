"""The syntax of the project's files, as the worker has them."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Iterator

from ...shared.record import Frame

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)


class Syntax:
    """One file's tree, navigable upwards."""

    def __init__(self, tree: ast.Module) -> None:
        self.parents = {c: node for node in ast.walk(tree) for c in ast.iter_child_nodes(node)}
        self.node_at = functools.cache(self._node_at)

    def _node_at(self, frame: Frame) -> ast.AST | None:
        start, end = (frame.line, frame.column), (frame.end_line, frame.end_column)
        around = [
            node
            for node in self.parents
            if isinstance(node, ast.expr | ast.stmt)
            and (node.lineno, node.col_offset) <= start
            and end <= (node.end_lineno or 0, node.end_col_offset or 0)
        ]
        return around[-1] if around else None  # `ast.walk` goes breadth first.

    def conditions_around(self, frame: Frame) -> list[int]:
        """The lines of the branches that decide whether this runs, within its function."""
        lines, node = [], self.node_at(frame)
        while node in self.parents and not isinstance(node, _SCOPES):
            child, node = node, self.parents[node]
            if isinstance(node, ast.If | ast.IfExp | ast.Match) and child is not getattr(
                node, "test", None
            ):
                lines.append(node.lineno)
        return lines

    def enclosing(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node, and those around it."""
        yield node
        while node in self.parents:
            yield (node := self.parents[node])


@functools.cache
def syntax_of(path: str) -> Syntax:
    return Syntax(ast.parse("".join(linecache.getlines(path))))


def loop_at(place: Frame) -> ast.For | ast.While | None:
    syntax = syntax_of(place.path)
    around = syntax.enclosing(node) if (node := syntax.node_at(place)) else ()
    return next((node for node in around if isinstance(node, ast.For | ast.While)), None)


def within(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `node` that run in its scope."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*_SCOPES, ast.ClassDef)):
            yield from within(child)


def last_name(node: ast.AST | None) -> str:
    """`where` for both `where` and `jnp.where`."""
    return getattr(node, "attr", None) or getattr(node, "id", "")
