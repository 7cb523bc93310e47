"""An editor's text: its lines, its bytes, and where its lines have gone since it was checked."""

from __future__ import annotations

import dataclasses
import difflib
import io
import re
import tokenize
from collections.abc import Sequence

from jaxlint.findings import Finding, Location
from jaxlint.source.syntax import common_ends

# Python and the protocol agree on these. `splitlines` knows more.
_LINE_END = re.compile(r"\r\n|\r|\n")


def lines_of(text: str) -> list[str]:
    return _LINE_END.split(text.removeprefix("\ufeff"))


def text_before(text: str, line: int, column: int) -> str:
    """What the editor counts on a line, which includes a byte order mark if it sent one."""
    lines = _LINE_END.split(text)
    before = lines[line - 1] if 0 < line <= len(lines) else ""
    has_mark = line == 1 and text.startswith("\ufeff")
    return before[: column if has_mark else column - 1]


def as_saved(text: str) -> bytes:
    """In the encoding that its `coding:` line names, where that can be done."""
    utf8 = text.encode(errors="replace")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(utf8).readline)
        return text.removeprefix("\ufeff").encode(encoding, errors="replace")
    except (SyntaxError, LookupError):
        return utf8


def line_moves(before: Sequence[str], after: Sequence[str]) -> dict[int, int]:
    """The new number of each line that has not changed."""
    head, tail = common_ends(before, after)
    middle = difflib.SequenceMatcher(
        None, before[head : len(before) - tail], after[head : len(after) - tail]
    )
    blocks = [(0, 0, head), (len(before) - tail, len(after) - tail, tail)]
    blocks += [(head + old, head + new, size) for old, new, size in middle.get_matching_blocks()]
    return {old + i: new + i for old, new, size in blocks for i in range(1, size + 1)}


def moved(finding: Finding, moves: dict[int, int]) -> Finding | None:
    """None if its first or last line has been edited, since it may no longer hold."""

    def move(place: Location) -> Location | None:
        if place.path != finding.path:
            return place
        if place.line not in moves or place.end_line not in moves:
            return None
        return dataclasses.replace(place, line=moves[place.line], end_line=moves[place.end_line])

    if (location := move(finding.location)) is None:
        return None
    related = [
        dataclasses.replace(r, location=to) for r in finding.related if (to := move(r.location))
    ]
    return dataclasses.replace(finding, location=location, related=tuple(related))
