"""Follow files and lines from an earlier version of a project to today's."""

from __future__ import annotations

import difflib
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from jaxlint.files import display_path
from jaxlint.findings import Location
from jaxlint.source.sources import Sources

# As for git, a file or a line is the same one if half of it is.
LEAST_LIKENESS = 0.5


def renames(gone: Mapping[Path, bytes], new: Mapping[Path, bytes]) -> dict[Path, Path]:
    """Today's name for each file that is gone, whether or not git has been told."""
    olds, news = ({path: _written(text) for path, text in side.items()} for side in (gone, new))
    scored = (
        (difflib.SequenceMatcher(None, before, after).quick_ratio(), old, path)
        for old, before in olds.items()
        for path, after in news.items()
    )
    found: dict[Path, Path] = {}
    for likeness, old, path in sorted(scored, reverse=True):
        if likeness >= LEAST_LIKENESS and old not in found and path not in found.values():
            found[old] = path
    return found


def _written(content: bytes) -> list[bytes]:
    return list(filter(None, map(bytes.strip, content.splitlines())))


class Moves:
    def __init__(self, before: Sources, after: Sources, renamed: Mapping[Path, Path]) -> None:
        self._before, self._after = before, after
        self._renamed = {display_path(old): display_path(new) for old, new in renamed.items()}
        self._lines_of = functools.cache(self._matched_lines)

    def path(self, old: str) -> str:
        return self._renamed.get(old, old)

    def line(self, old: Location) -> Location | None:
        """The start of the line that it has become. None if that has been removed."""
        if not (found := self._lines_of(old.path).get((old.cell, old.line))):
            return None
        cell, line = found
        return replace(old, path=self.path(old.path), cell=cell, line=line, end_line=line)

    def _matched_lines(self, path: str) -> dict[tuple[int | None, int], tuple[int | None, int]]:
        old_places, old = _lines(self._before, path)
        new_places, new = _lines(self._after, self.path(path))
        blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        pairs: dict[int, int] = {}
        for kind, start, stop, new_start, new_stop in blocks:
            if kind == "equal":
                pairs.update(zip(range(start, stop), range(new_start, new_stop), strict=True))
        # What was moved past other lines, and then what was edited where it stands.
        left = {new[n]: n for n in set(range(len(new))).difference(pairs.values())}
        pairs |= {n: left[text] for n, text in enumerate(old) if n not in pairs and text in left}
        for _, start, stop, new_start, new_stop in blocks:
            near = new[new_start:new_stop]
            for number in (n for n in range(start, stop) if n not in pairs):
                for text in difflib.get_close_matches(old[number], near, 1, LEAST_LIKENESS):
                    pairs[number] = new_start + near.index(text)
        return {old_places[a]: new_places[b] for a, b in pairs.items()}


def _lines(sources: Sources, path: str) -> tuple[list[tuple[int | None, int]], Sequence[str]]:
    """Each line's cell and number, and its text without the indentation."""
    source = sources[os.path.abspath(path)]
    cells = [cell.number for cell in source.notebook.cells] if source.notebook else [None]
    lines = {
        (cell, number): text.strip()
        for cell in cells
        for number, text in enumerate(source.lines_as_written(cell), 1)
    }
    return list(lines), list(lines.values())
