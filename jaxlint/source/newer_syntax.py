"""Have a newer Python parse what jaxlint's own cannot, and rebuild its tree from our nodes."""

from __future__ import annotations

import ast
import marshal
import os
import subprocess
import sys
from typing import Any

_PARSE = """
import ast, marshal, sys
def plain(node):
    if isinstance(node, ast.AST):
        return type(node).__name__, {name: plain(value) for name, value in vars(node).items()}
    return [plain(item) for item in node] if isinstance(node, list) else node
try:
    result = plain(ast.parse(marshal.load(sys.stdin.buffer)))
except SyntaxError as error:
    result = {n: getattr(error, n) for n in ("msg", "lineno", "offset", "end_lineno", "end_offset")}
marshal.dump(result, sys.stdout.buffer, 2)
"""
_IS_NEWER = f"import sys; sys.exit(sys.version_info[:2] <= {sys.version_info[:2]})"
_NEAREST = {"Interpolation": "FormattedValue", "TemplateStr": "JoinedStr"}
_POSITION = ("lineno", "col_offset", "end_lineno", "end_col_offset")
_newer: dict[str, bool] = {}


def parse_with(python: str, text: str) -> ast.Module | None:
    """None if `python` is no newer, or fails. Raises the `SyntaxError` that it finds."""
    real = os.path.realpath(python)
    if real not in _newer:
        is_ours = real == os.path.realpath(sys.executable)
        _newer[real] = not is_ours and _run(python, _IS_NEWER, b"") is not None
    answer = _run(python, _PARSE, marshal.dumps(text, 2)) if _newer[real] else None
    try:
        result = _rebuilt(marshal.loads(answer or b""))
    except (EOFError, ValueError, TypeError, AttributeError):
        return None
    if isinstance(result, ast.Module):
        return result
    error = SyntaxError(result["msg"])
    for name, value in result.items():
        setattr(error, name, value)
    raise error


def _run(python: str, code: str, given: bytes) -> bytes | None:
    command = [python, "-I", "-S", "-W", "ignore", "-c", code]
    try:
        return subprocess.run(
            command, input=given, capture_output=True, timeout=60, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def _rebuilt(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rebuilt, value))
    if not isinstance(value, tuple):
        return value
    name, fields = value
    if name == "TypeAlias" and not hasattr(ast, name):
        name, fields = "Assign", {**fields, "targets": [fields["name"]]}
    kind = getattr(ast, name, None) or getattr(ast, _NEAREST.get(name) or name)
    known = (*kind._fields, *_POSITION)
    return kind(**{field: _rebuilt(item) for field, item in fields.items() if field in known})
