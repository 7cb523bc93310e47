"""The files of a run, each read and parsed once."""

from __future__ import annotations

import ast
import linecache
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from jaxlint.findings import Location
from jaxlint.shared import limits
from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.limits import PastLimit
from jaxlint.shared.record import Frame
from jaxlint.shared.removals import Version
from jaxlint.source import syntax
from jaxlint.source.file import SourceFile, check_size, is_notebook


class Sources:
    """Reads each file once, and notes it in `dependencies`."""

    def __init__(
        self,
        contents: Mapping[Path, bytes] | None = None,
        dependencies: Dependencies | None = None,
        parsed: dict[str, SourceFile] | None = None,
        python_for: Callable[[Path], str | None] = lambda path: None,
        versions_for: Callable[[Path], Mapping[str, Version]] = lambda path: {},
    ) -> None:
        """`contents` replace what is on disk. `parsed` carries trees from one run to the next.

        `python_for` names an interpreter to ask about a file that does not parse. `versions_for`
        gives the versions of JAX, Flax and Optax that a file's project has, where they are known.
        """
        self._python_for, self.versions_for = python_for, versions_for
        self.dependencies = dependencies or Dependencies()
        self._contents = {str(path): content for path, content in (contents or {}).items()}
        self._parsed = {} if parsed is None else parsed
        self._files: dict[str, SourceFile] = {}
        self._package_roots: dict[Path, Path] = {}
        # The files that have been asked for since this was last cleared.
        self.consulted: set[str] = set()

    def __getitem__(self, path: str | Path) -> SourceFile:
        self.consulted.add(name := str(path))
        if name not in self._files:
            content, earlier = self.content(name), self._parsed.get(name)
            if earlier and earlier.content == content:
                source = earlier
            else:
                source = SourceFile(Path(path), content, earlier, partial(self._parse, Path(path)))
            self._files[name] = source
            if not source.problem:  # Half-typed text must not displace the last good tree.
                self._parsed[name] = source
        return self._files[name]

    def locate(self, frame: Frame) -> Location:
        return self[frame.path].locate(frame)

    def _parse(self, path: Path, text: str) -> ast.Module:
        try:
            return syntax.parse(text)
        except SyntaxError:
            from jaxlint.source import newer_syntax

            python = self._python_for(path)
            if tree := python and newer_syntax.parse_with(python, text):
                return tree
            raise

    def content(self, path: str) -> bytes | OSError | PastLimit:
        limit = limits.LARGEST_NOTEBOOK if is_notebook(path) else limits.LARGEST_SOURCE
        try:
            self.dependencies.note(path)
            given = self._contents.get(path)
            check_size(os.path.getsize(path) if given is None else len(given), limit, "it")
            return self.dependencies.read(path) if given is None else given
        except PastLimit as error:
            return error
        except OSError as error:
            # A cell of a running notebook has a file name, but its text is only in Python's cache.
            lines = None if os.path.exists(path) else linecache.getlines(path)
            return "".join(lines).encode() if lines else error

    def package_root(self, path: Path) -> Path:
        """The folder from which a file is imported."""
        if path not in self._package_roots:
            outside = (f for f in path.parents if not self.dependencies.is_file(f / "__init__.py"))
            self._package_roots[path] = next(outside, path.parent)
        return self._package_roots[path]
