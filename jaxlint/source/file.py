"""A source file: its text, and its syntax tree with the links that `ast` leaves out."""

from __future__ import annotations

import ast
import importlib.util
import linecache
import os
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from jaxlint.findings import Location
from jaxlint.notebook import Notebook, read_notebook
from jaxlint.record import Frame

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class SourceFile:
    """If the file cannot be read or parsed, `problem` says why and the tree is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = ""
        self.tree = ast.Module([], [])
        self.problem: OSError | SyntaxError | None = None
        self.notebook: Notebook | None = None
        try:
            if path.suffix.lower() == ".ipynb":
                self.notebook = read_notebook(path.read_bytes())
                self.text = self.notebook.text
            else:
                self.text = _read(path)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.tree = ast.parse(self.text)
        except (OSError, SyntaxError) as error:
            self.problem = error
        except (ValueError, RecursionError, MemoryError) as error:
            self.problem = SyntaxError(str(error) or "the code is nested too deeply")

    @cached_property
    def display_path(self) -> str:
        return display_path(self.path)

    @cached_property
    def package_root(self) -> Path:
        """The folder from which the file is imported."""
        folders = self.path.parents
        return next((f for f in folders if not (f / "__init__.py").is_file()), self.path.parent)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")  # `splitlines` also breaks at form feeds, and Python does not.

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        return [s for s in _statements(self.tree) if isinstance(s, ast.Import | ast.ImportFrom)]

    @cached_property
    def aliases(self) -> dict[str, str]:
        """What each imported name stands for."""
        found = {}
        for statement in self.imports:
            for alias in statement.names:
                if isinstance(statement, ast.ImportFrom):
                    module = "." * statement.level + (statement.module or "")
                    separator = "." if statement.module else ""
                    found[alias.asname or alias.name] = module + separator + alias.name
                else:
                    package = alias.name.partition(".")[0]
                    found[alias.asname or package] = alias.name if alias.asname else package
        return found

    def qualified_name(self, node: ast.AST) -> str | None:
        """`np.where` as `jax.numpy.where`, if that is what `np` was imported as."""
        if isinstance(node, ast.Attribute):
            owner = self.qualified_name(node.value)
            return f"{owner}.{node.attr}" if owner else None
        return self.aliases.get(node.id) if isinstance(node, ast.Name) else None

    def call_at(self, frame: Frame) -> ast.Call | None:
        expression = self.expression_at(frame)
        return expression if isinstance(expression, ast.Call) else None

    def expression_at(self, frame: Frame) -> ast.expr | None:
        """The call or subscript that a frame is running."""
        # By its end: Python starts a method call that spans lines at the method's name.
        return self._by_end.get((frame.end_line, frame.end_column))

    @cached_property
    def _by_end(self) -> dict[tuple[int | None, int | None], ast.expr]:
        nodes = (node for node in self.parents if isinstance(node, ast.Call | ast.Subscript))
        return {(node.end_lineno, node.end_col_offset): node for node in nodes}

    def enclosing(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def frame_of(self, node: ast.AST) -> Frame:
        assert isinstance(node, ast.expr | ast.stmt)
        end = (node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Frame(str(self.path), node.lineno, node.col_offset, *end)

    def locate(self, frame: Frame) -> Location:
        start = self._column(frame.line, frame.column)
        end = self._column(frame.end_line, frame.end_column)
        cell = self.notebook.cell_at(frame.line) if self.notebook else None
        above = cell.lines.start - 1 if cell else 0
        lines = (frame.line - above, frame.end_line - above)
        return Location(
            self.display_path, lines[0], start, lines[1], end, cell.number if cell else None
        )

    def lines_as_written(self, cell: int | None) -> Sequence[str]:
        cells = self.notebook.cells if self.notebook else ()
        return next((c.written for c in cells if c.number == cell), self.lines)

    def syntax_errors(self) -> Iterator[tuple[SyntaxError, int | None]]:
        """Each with its cell. The rest of a notebook is still checked."""
        if isinstance(self.problem, SyntaxError):
            yield self.problem, None
        for cell in self.notebook.cells if self.notebook else ():
            if cell.problem and not cell.expects_error:
                yield cell.problem, cell.number

    def span_of_function_at(self, line: int) -> range:
        """The lines of the innermost `def` around a line, or else of its top-level statement."""
        defs = (node for node in _statements(self.tree) if isinstance(node, ast.FunctionDef))
        spans = map(_lines_of, (*self.tree.body, *defs))
        around = (span for span in spans if line in span)
        return min(around, key=len, default=range(line, line + 1))

    def _column(self, line: int, offset: int) -> int:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return len(text.encode()[:offset].decode(errors="ignore")) + 1


class Sources:
    """Reads each file once."""

    def __init__(self) -> None:
        self._files: dict[str, SourceFile] = {}

    def __getitem__(self, path: str | Path) -> SourceFile:
        if str(path) not in self._files:
            self._files[str(path)] = SourceFile(Path(path))
        return self._files[str(path)]


def last_name(node: ast.AST) -> str | None:
    """`where` for both `where` and `jnp.where`."""
    return getattr(node, "attr", None) or getattr(node, "id", None)


def display_path(path: str | Path) -> str:
    return Path(os.path.relpath(path)).as_posix()


def _read(path: Path) -> str:
    # A cell of a running notebook has a file name, but its text is only in Python's cache.
    if not path.exists() and (lines := linecache.getlines(str(path))):
        return "".join(lines)
    content = path.read_bytes()
    try:
        return importlib.util.decode_source(content)
    except UnicodeDecodeError as error:
        problem = SyntaxError(f"the file is not valid {error.encoding} and has no `coding:` line")
        problem.lineno = content.count(b"\n", 0, error.start) + 1
        raise problem from error


def _lines_of(statement: ast.stmt) -> range:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but several times faster for passing over expressions."""
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)
