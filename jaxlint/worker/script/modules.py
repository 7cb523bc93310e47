"""Run a project file as Python would: as a script, a module of its package, or a notebook."""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import functools
import importlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ...shared.notebook import Notebook, read_notebook
from ...shared.record import Job
from ..standins.stubs import Stub
from . import command_lines, instrument

_DEFINITIONS = (
    ast.FunctionDef,
    ast.ClassDef,
    ast.Import,
    ast.ImportFrom,
    ast.Assign,
    ast.AnnAssign,
)


class ProjectFile:
    def __init__(self, job: Job, as_script: bool) -> None:
        """Sets up the import path, the working folder and the command line."""
        self._path = job.path
        self._statements: list[ast.stmt] = []
        folder, filename = os.path.split(job.path)
        is_notebook = filename.lower().endswith(".ipynb")
        top, packages = (folder, []) if is_notebook else _package_of(folder)
        # The rest come last, so that a checkout of a library never hides the installed one.
        sys.path.insert(0, top)
        sys.path += dict.fromkeys([folder, job.root, os.path.join(job.root, "src")])
        os.chdir(command_lines.working_folder(job, top))
        sys.argv = [job.path, *map(command_lines.with_home, job.arguments)]
        stem = os.path.splitext(filename)[0]
        name = ".".join(packages if stem == "__init__" and packages else [*packages, stem])
        self.module = ModuleType("__main__" if as_script else name)
        self.module.__file__ = job.path
        self.module.__package__ = ".".join(packages)
        with open(job.path, "rb") as file:
            content = file.read()
        self._notebook = read_notebook(content) if is_notebook else None
        self._text = (
            self._notebook.text if self._notebook else importlib.util.decode_source(content)
        )
        # Others read the text from here, even if it is a notebook's or the script deletes it.
        lines = [line + "\n" for line in self._text.split("\n")]
        linecache.cache[job.path] = (len(self._text), None, lines, job.path)

    def execute(self) -> None:
        name = self.module.__name__
        self._statements = ast.parse(self._text, self._path).body
        if name != "__main__" and self.module.__package__:
            # Its package may import it, and must then get the same module.
            imported = importlib.import_module(name)
            if imported.__file__ == self._path:
                self.module = imported
                return
        if name == "__main__" or name not in sys.modules:
            sys.modules[name] = self.module
        if self._notebook:
            self._run_cells(self._notebook, self._statements)
        else:
            self._run(self._statements)

    def define_the_rest(self) -> None:
        """After a stop, run the definitions that were not reached, so that they can be tried."""
        for statement in self._statements:
            if isinstance(statement, _DEFINITIONS) and not _bound_by(statement) <= set(
                vars(self.module)
            ):
                with contextlib.suppress(Exception, SystemExit):
                    self._run([statement])

    def _run_cells(self, notebook: Notebook, statements: Sequence[ast.stmt]) -> None:
        for name in ("display", "get_ipython"):
            setattr(builtins, name, Stub(name))
        for cell in notebook.cells:
            with contextlib.suppress(*[Exception] if cell.expects_error else []):
                self._run([s for s in statements if s.lineno in cell.lines])

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if self._notebook else 0
        if "annotations" in vars(self.module):
            flags |= __future__.annotations.compiler_flag
        code = instrument.compile_statements(statements, self._path, flags)
        if coroutine := eval(code, vars(self.module)):
            _event_loop().run_until_complete(coroutine)


@functools.cache
def _event_loop() -> Any:
    """One for all the cells, since a later one may await an earlier one's task."""
    import asyncio  # Few runs need it, and it is slow to import.

    return asyncio.new_event_loop()


def _package_of(folder: str) -> tuple[str, list[str]]:
    """The folder that holds the outermost package, and the packages' names from there."""
    packages: list[str] = []
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        parent, name = os.path.split(folder)
        if not name.isidentifier():
            break
        folder, packages = parent, [name, *packages]
    return folder, packages


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
