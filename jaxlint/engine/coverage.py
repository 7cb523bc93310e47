"""Which functions ran at real shapes, in any of a project's dry runs."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Mapping

from jaxlint.source.sources import Sources


class Coverage:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lines: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, lines_by_path: Mapping[str, set[int]]) -> None:
        for path, lines in lines_by_path.items():
            self._lines[path] |= lines

    def has_line(self, path: str, line: int) -> bool:
        """Whether any part of the function around a line ran."""
        traced = self._lines[path]
        return bool(traced) and not traced.isdisjoint(self._sources[path].span_of_function_at(line))

    def has_scope(self, path: str, scope: str) -> bool:
        """Whether the function of this dotted name ran, or is no longer there."""
        source = self._sources[path]
        for function in source.nodes(ast.FunctionDef):
            if ".".join(d.name for d in source.definitions_around(function.lineno)) == scope:
                return self.has_line(path, function.lineno)
        return True
