"""Name a place by its code and not its line, so that it is known again after edits elsewhere."""

from __future__ import annotations

import ast

from jaxlint.findings import Anchor
from jaxlint.shared.record import Frame
from jaxlint.source import syntax
from jaxlint.source.file import SourceFile


def anchor_of(source: SourceFile, frame: Frame) -> Anchor:
    scope = ".".join(definition.name for definition in source.definitions_around(frame.line))
    lines = [line.encode() for line in source.lines[frame.line - 1 : frame.end_line]]
    if not lines:
        return Anchor(scope, "")
    whole_line = lines[0].decode()
    lines[-1] = lines[-1][: frame.end_column]
    lines[0] = lines[0][frame.column :]
    code = _expression(b"\n".join(lines).decode(errors="ignore"))
    return Anchor(scope, code or normalised(whole_line))


def normalised(code: str) -> str:
    """The same for any layout, quotes and comments."""
    return _expression(code) or " ".join(code.split())


def _expression(text: str) -> str | None:
    node = syntax.expression(f"({text}\n)") if text.strip() else None
    try:
        return ast.unparse(node) if node else None
    except (ValueError, RecursionError):
        return None
