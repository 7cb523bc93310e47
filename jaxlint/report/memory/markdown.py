"""Short tables for a pull request or a job summary, in GitHub's Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from jaxlint.findings import Location
from jaxlint.memory.comparison import Comparison, FileChange, ProgramChange
from jaxlint.memory.model import FileReport, Section
from jaxlint.report.memory import wording
from jaxlint.report.terminal import printable
from jaxlint.shared.units import format_bytes

MOST_LINES = 5


def render(reports: Sequence[FileReport], everything: bool) -> str:
    shown = (report for report in reports if report.status != "skipped" or len(reports) == 1)
    return "\n\n".join(block for report in shown for block in _report(report, everything))


def render_comparison(comparison: Comparison, everything: bool) -> str:
    blocks = [f"### {wording.outcome(comparison, code)}"]
    shown = [
        (file, [program for program in file.programs if everything or program.is_notable])
        for file in comparison.files
    ]
    rows = [row for file, programs in shown for row in _changes(file, programs)]
    blocks.append(_table(("Peak on one device", "Before", "After", "Change", "Collectives"), rows))
    for program in (program for _, programs in shown for program in programs):
        for what, lines in (("Peak", program.main_lines), ("Collectives", program.main_transfers)):
            rows = [
                (
                    _at(line.location) + (" (removed)" if line.is_removed else ""),
                    wording.difference(line.before, line.after),
                    code(line.code),
                )
                for line in lines[:MOST_LINES]
            ]
            if rows:
                blocks.append(_table((f"{what} of {_name(program)}", "Change", "What"), rows))
    blocks.append("\n".join(f"- Not known: {code(problem)}" for problem in comparison.problems))
    return "\n\n".join(filter(None, blocks))


def code(text: str) -> str:
    """Within code, GitHub makes no markup, links or mentions of a user's text."""
    text = printable(text).strip()
    if re.search(r"[`|\\]", text):  # These would end a code span or a table's cell.
        return "<code>" + re.sub(r"[^A-Za-z0-9 ]", lambda c: f"&#{ord(c[0])};", text) + "</code>"
    return f"`{text}`" if text else ""


def _report(report: FileReport, everything: bool) -> Iterator[str]:
    yield f"### {code(report.path)}: {wording.headline(report)}"
    if notes := wording.notes(report):
        yield "\n".join(f"- {code(note)}" for note in notes)
    sections = wording.sections_to_show(report, everything)
    if not sections:
        return
    groups = [group for group in sections[0].roles if any(s.roles[group] for s in sections)]
    rows = [
        (_name(s), wording.total(s), *(format_bytes(s.roles[group]) for group in groups))
        for s in sections
    ]
    yield _table(("Program", "Peak", *(wording.GROUPS[g].capitalize() for g in groups)), rows)
    first = sections[0]
    yield f"{_name(first)}: {wording.basis(first)}."
    if lines := first.lines[:MOST_LINES]:
        rows = [
            (code(n.location.without_column), format_bytes(n.bytes), code(n.code)) for n in lines
        ]
        yield _table(("Line", "At the peak", "Code"), rows)
    if buffers := [b for b in first.attribution.buffers if b.spec is not None][:MOST_LINES]:
        rows = [
            (code(wording.buffer_type(b)), format_bytes(b.count * b.bytes), b.role, _at(b.location))
            for b in buffers
        ]
        yield _table(("Buffer", "On one device", "Role", "Line"), rows)
    if first.collectives:
        moved = wording.collectives(first)[:MOST_LINES]
        rows = [(kind, size, code(axes), why, code(at)) for size, kind, axes, why, at in moved]
        heading = "C" + wording.collectives_title(first)[1:]
        yield _table((heading, "Size", "Mesh axes", "Origin", "Line"), rows)
    if first.advice:
        yield f"Help: {code(first.advice.text)}"


def _changes(file: FileChange, programs: list[ProgramChange]) -> Iterator[tuple[str, ...]]:
    renamed = (
        f" (was {code(file.path_before)})" if file.path_before not in (None, file.path) else ""
    )
    yield (code(file.path) + renamed, *_figures(file), "")
    for program in programs:
        moved = (program.collectives_before, program.collectives_after)
        yield (
            f"&emsp;{_name(program)}",
            *_figures(program),
            wording.change(*moved) if any(moved) else "",
        )


def _figures(change: FileChange | ProgramChange) -> tuple[str, ...]:
    sizes = ("" if size is None else format_bytes(size) for size in (change.before, change.after))
    growth = wording.growth(change.before, change.after)
    return (*sizes, f"**{growth}**" if change.has_grown else growth)


def _name(program: Section | ProgramChange) -> str:
    at = f" at {code(program.location.without_column)}" if program.location else ""
    return (code(program.name) if program.kind == "program" else program.name) + at


def _at(location: Location | None) -> str:
    return code(location.without_column) if location else ""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(headings)
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
