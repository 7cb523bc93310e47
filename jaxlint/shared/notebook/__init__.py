"""Read a Jupyter notebook as Python. The worker uses this too, so both agree on lines."""

from __future__ import annotations

import ast
import json
import re
from dataclasses import dataclass
from typing import Any

from .magics import Parser, as_python

_NEWEST_MINOR = 5


@dataclass(frozen=True)
class Cell:
    """A code cell. Its number counts every cell, from 1; its lines are those of the whole text."""

    number: int
    lines: range
    written: tuple[str, ...]
    # The notebook shows this cell failing, and goes on.
    expects_error: bool
    problem: SyntaxError | None


@dataclass(frozen=True)
class Notebook:
    text: str
    cells: tuple[Cell, ...]

    def cell_at(self, line: int) -> Cell | None:
        return next((cell for cell in self.cells if line in cell.lines), None)


def read_notebook(content: bytes, parse: Parser = ast.parse) -> Notebook:
    """Raises `SyntaxError` if it is no notebook. One in another language has no cells.

    `parse` is for cells that this Python rejects.
    """
    try:
        document = json.loads(content)
        raw_cells = list(document["cells"]) if _is_python(document) else []
        # A later revision of the format may add kinds of cell.
        minor = document.get("nbformat_minor")
        is_newer = isinstance(minor, int) and minor > _NEWEST_MINOR
        lines: list[str] = []
        cells = []
        for number, raw in enumerate(raw_cells, start=1):
            if raw.get("cell_type") not in ("code", "markdown", "raw") and not is_newer:
                raise ValueError(f"cell {number} has no known type")
            if raw["cell_type"] == "code" and _is_in_python(raw):
                written = re.split(r"\r\n|\r|\n", "".join(raw.get("source") or ()))
                python, problem = as_python(written, ast.parse)
                if problem:
                    python, problem = as_python(written, parse)
                span = range(len(lines) + 1, len(lines) + len(python) + 1)
                cells.append(Cell(number, span, tuple(written), _expects_error(raw), problem))
                lines += python
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SyntaxError(f"the file is not a notebook of format 4 ({error})") from error
    return Notebook("\n".join(lines) + "\n", tuple(cells))


def _is_python(document: dict[str, Any]) -> bool:
    language = _at(document, "metadata", "kernelspec", "language")
    language = language or _at(document, "metadata", "language_info", "name")
    if language:
        return "python" in str(language).lower()
    return not re.fullmatch("ir|julia.*", str(_at(document, "metadata", "kernelspec", "name")))


def _is_in_python(cell: dict[str, Any]) -> bool:
    """VS Code lets one cell be in another language."""
    return _at(cell, "metadata", "vscode", "languageId") in (None, "python")


def _at(value: Any, *keys: str) -> Any:
    """Metadata is optional, and tools write it in many shapes."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _expects_error(cell: dict[str, Any]) -> bool:
    errors = [o for o in cell.get("outputs") or () if _at(o, "output_type") == "error"]
    return "raises-exception" in str(_at(cell, "metadata", "tags")) or any(
        e.get("ename") != "KeyboardInterrupt" for e in errors
    )
