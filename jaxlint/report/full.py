"""Each finding with the lines of source that it is about."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from jaxlint.findings import Finding, Location, Report
from jaxlint.report import prose
from jaxlint.report.terminal import SEVERITY_STYLES, Line, printable, width

_MARGIN = "bold blue"


@dataclass(frozen=True)
class _Mark:
    location: Location
    message: str
    character: str
    style: str


def render(report: Report) -> Iterator[Line]:
    for finding in report.findings:
        yield from _finding(finding, report.lines)
        yield []


def _finding(
    finding: Finding, lines: Mapping[tuple[str, int | None], Sequence[str]]
) -> Iterator[Line]:
    style, place = SEVERITY_STYLES[finding.severity], finding.location
    own = [related.message for related in finding.related if related.location == place]
    marks = [_Mark(place, "; ".join(own), "^", style)]
    marks += [
        _Mark(r.location, r.message, "-", _MARGIN) for r in finding.related if r.location != place
    ]
    marks.sort(key=lambda mark: (_page(mark.location) != _page(place), mark.location.order))
    gutter = " " * max(2, *(len(str(mark.location.line)) for mark in marks))

    yield [(f"{finding.severity}[{finding.rule}]", style), (f": {finding.message}", "bold")]
    for page, group in itertools.groupby(marks, key=lambda mark: _page(mark.location)):
        in_file = list(group)
        first, arrow = (place, "-->") if page == _page(place) else (in_file[0].location, ":::")
        yield [(f"{gutter}{arrow} ", _MARGIN), (str(first), "")]
        yield [(f"{gutter} |", _MARGIN)]
        for number, on_line in itertools.groupby(in_file, key=lambda mark: mark.location.line):
            text = lines[page][number - 1] if number <= len(lines[page]) else ""
            yield [(f"{number:>{len(gutter)}} | ", _MARGIN), (text.rstrip(), "")]
            for mark in on_line:
                yield [(f"{gutter} | ", _MARGIN), (_underline(text, mark), mark.style)]
    for title, note in prose.notes(finding).items():
        yield [(f"{gutter} = ", _MARGIN), (f"{title}: ", "bold"), (note, "")]


def _page(location: Location) -> tuple[str, int | None]:
    return location.path, location.cell


def _underline(text: str, mark: _Mark) -> str:
    place = mark.location
    end = place.end_column - 1 if place.end_line == place.line else len(text.rstrip())
    start = width(printable(text[: place.column - 1]))
    length = max(1, width(printable(text[:end])) - start)
    return f"{' ' * start}{mark.character * length} {mark.message}".rstrip()
