"""From the position that Python gives a running frame to the syntax there."""

from __future__ import annotations

import ast

from jaxlint.record import Frame
from jaxlint.source.file import SourceFile


def node_at(source: SourceFile, frame: Frame) -> ast.AST | None:
    """The innermost expression or statement that holds a frame's position."""
    start, end = (frame.line, frame.column), (frame.end_line, frame.end_column)
    found = None
    for node in source.parents:
        if (
            isinstance(node, ast.expr | ast.stmt)
            and (node.lineno, node.col_offset) <= start
            and end <= (node.end_lineno or 0, node.end_col_offset or 0)
        ):
            found = node
    return found


def narrowed(source: SourceFile, frame: Frame) -> Frame:
    """Some Pythons give a truth test the position of its whole statement."""
    node = node_at(source, frame)
    if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
        return source.frame_of(node.test)
    return frame
