"""Read a Jupyter notebook as Python. The worker uses this too, so both agree on lines."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_NEWEST_MINOR = 5
_Parser = Callable[[str], object]

# Cell magics whose body is Python, and line magics that run a statement.
_RUNS_PYTHON = r"(?:capture|debug|memit|prun|snakeviz|time|timeit)\b"
_TIMED_STATEMENT = re.compile(rf"(\s*)(%?{_RUNS_PYTHON}(?:\s+-[nrpl]\s*\d+|\s+-\w+)*\s+)(\S.*)")
_ENVIRONMENT = re.compile(r"(\s*)%(?:set_)?env\s+(\w+)\s*[= ]\s*(\S.*)")
_CAPTURED_OUTPUT = re.compile(r"(\s*[\w.,\s]+=\s*)[!%].*")
_NOT_PYTHON = re.compile(r"(\s*)(?:[!%?].*|[\w.]+\?\??\s*|(?:pip|conda|ls|cd|cat|pwd)(?: [^=]*)?)")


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


def read_notebook(content: bytes, parse: _Parser = ast.parse) -> Notebook:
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
            if raw["cell_type"] == "code":
                written = re.split(r"\r\n|\r|\n", "".join(raw.get("source") or ()))
                python, problem = _as_python(written, ast.parse)
                if problem:
                    python, problem = _as_python(written, parse)
                span = range(len(lines) + 1, len(lines) + len(python) + 1)
                cells.append(Cell(number, span, tuple(written), _expects_error(raw), problem))
                lines += python
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SyntaxError(f"the file is not a notebook of format 4 ({error})") from error
    return Notebook("\n".join(lines) + "\n", tuple(cells))


def _is_python(document: dict[str, Any]) -> bool:
    language = _at(document, "metadata", "kernelspec", "language")
    language = language or _at(document, "metadata", "language_info", "name") or "python"
    return "python" in str(language).lower()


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


def _as_python(written: list[str], parse: _Parser) -> tuple[list[str], SyntaxError | None]:
    """The cell with its magics replaced, line for line. One that does not parse is left blank."""
    lines, blank = list(written), [""] * len(written)
    first = next((i for i, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    if lines[first].lstrip().startswith("%%"):
        if not re.match(_RUNS_PYTHON, lines[first].lstrip()[2:]):
            return blank, None
        lines[first] = ""
    # IPython takes the first line's indentation off the whole cell.
    indent = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
    lines = [line.removeprefix(indent) for line in lines]
    # Only a line that Python rejects is replaced, since `%` or `!=` can begin a continued line.
    while (error := _syntax_error(lines, parse)) is not None:
        index = min(error.lineno or 1, len(lines)) - 1
        candidates = (i for i in (index, *range(index)) if _without_magic(lines[i]) != lines[i])
        magic = next(candidates, None)
        if magic is None:
            return blank, error
        while lines[magic].endswith("\\") and magic + 1 < len(lines):
            lines[magic], lines[magic + 1] = "", lines[magic][:-1] + lines[magic + 1]
            magic += 1
        lines[magic] = _without_magic(lines[magic])
    return lines, None


def _without_magic(line: str) -> str:
    if (match := _TIMED_STATEMENT.fullmatch(line)) and _is_statement(match[2], match[3]):
        return match[1] + "0;".ljust(len(match[2])) + match[3]  # The statement keeps its columns.
    if match := _ENVIRONMENT.fullmatch(line):
        return f"{match[1]}__import__('os').environ[{match[2]!r}] = {match[3].strip()!r}"
    if match := _CAPTURED_OUTPUT.fullmatch(line):
        return f"{match[1]}[]"
    match = _NOT_PYTHON.fullmatch(line)
    return f"{match[1]}pass" if match else line


def _is_statement(magic: str, rest: str) -> bool:
    # IPython lets the % be left out, but `time = 3` is Python.
    return rest[0] not in "!%" and (magic.startswith("%") or rest[0].isidentifier())


def _syntax_error(lines: list[str], parse: _Parser) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parse("\n".join(lines))
    except SyntaxError as error:
        return error
    return None
