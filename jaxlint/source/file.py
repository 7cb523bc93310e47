"""A source file: its text, and its syntax tree with the links that `ast` leaves out."""

from __future__ import annotations

import ast
import importlib.util
import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from jaxlint.findings import Location
from jaxlint.record import Frame

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class SourceFile:
    """If the file cannot be read or parsed, `problem` says why and the tree is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = ""
        self.tree = ast.Module([], [])
        self.problem: OSError | SyntaxError | None = None
        try:
            self.text = _decode(path.read_bytes())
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
                    found[alias.asname or alias.name] = f"{module}.{alias.name}"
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
        # By its end: Python starts a method call that spans lines at the method's name.
        return self._calls.get((frame.end_line, frame.end_column))

    @cached_property
    def _calls(self) -> dict[tuple[int | None, int | None], ast.Call]:
        calls = (node for node in self.parents if isinstance(node, ast.Call))
        return {(call.end_lineno, call.end_col_offset): call for call in calls}

    def enclosing(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def frame_of(self, node: ast.expr) -> Frame:
        end = (node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Frame(str(self.path), node.lineno, node.col_offset, *end)

    def locate(self, frame: Frame) -> Location:
        start = self._column(frame.line, frame.column)
        end = self._column(frame.end_line, frame.end_column)
        return Location(self.display_path, frame.line, start, frame.end_line, end)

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


def display_path(path: str | Path) -> str:
    return Path(os.path.relpath(path)).as_posix()


def _decode(content: bytes) -> str:
    try:
        return importlib.util.decode_source(content)
    except UnicodeDecodeError as error:
        problem = SyntaxError(f"the file is not valid {error.encoding} and has no `coding:` line")
        problem.lineno = content.count(b"\n", 0, error.start) + 1
        raise problem from error


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but several times faster for passing over expressions."""
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)
