"""The report for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxlint.memory import wording
from jaxlint.memory.model import BufferReport, FileReport, Section
from jaxlint.report import terminal
from jaxlint.report.terminal import Line
from jaxlint.units import format_bytes

MOST_SECTIONS = 4
# Unless all are asked for, a section's own peak has to be this share of the largest.
LEAST_SHARE = 0.05
LONGEST_NAME = 40


def render(reports: Sequence[FileReport], everything: bool) -> Iterator[Line]:
    for report in reports:
        if report.status != "skipped" or len(reports) == 1:
            yield from _file(report, everything)
    if any(section.backend for report in reports for section in report.sections):
        yield [(wording.NOT_A_GPU, "dim")]


def _file(report: FileReport, everything: bool) -> Iterator[Line]:
    sections = report.sections
    summary = f"peak {wording.total(sections[0])}" if sections else "nothing was measured"
    yield [(report.path, "bold"), (f": {summary}", "")]
    if verdict := wording.verdict(report):
        yield [(f"  {verdict}", "bold green" if report.fits else "bold red")]
    if report.reason:
        yield [(f"  {report.status}: ", "yellow"), (report.reason, "")]
        yield from ([(f"    {line}", "dim")] for line in (report.suggestion or "").splitlines())
    yield []
    least = LEAST_SHARE * max((section.peak for section in sections), default=0)
    large = [section for section in sections if section.peak >= least or section is sections[0]]
    shown = sections if everything else large[:MOST_SECTIONS]
    for section in shown:
        yield from _section(section)
    if hidden := len(sections) - len(shown):
        yield [(f"{hidden} smaller not shown: pass --all", "dim")]
        yield []


def _section(section: Section) -> Iterator[Line]:
    yield [
        (wording.title(section), "bold"),
        (f": {wording.total(section)}", "bold cyan"),
        (f", {wording.basis(section)}", ""),
    ]
    yield from ([(f"  {name:<19}{size}", "")] for name, size in wording.parts(section))
    attribution = section.attribution
    yield [
        (f"  largest buffers at the peak, of {format_bytes(attribution.bytes)} by liveness:", "")
    ]
    rows = list(map(_row, attribution.buffers))
    widths = [max(map(terminal.width, column)) for column in zip(*rows, strict=True)]
    for size, *cells, place in rows:
        padded = (
            c + " " * (w - terminal.width(c)) for c, w in zip(cells, widths[1:], strict=False)
        )
        yield [
            (f"    {size:>{widths[0]}}  ", "cyan"),
            ("  ".join(padded), ""),
            (f"  {place}", "bold"),
        ]
    if rest := attribution.count - sum(buffer.count for buffer in attribution.buffers):
        nbytes = attribution.bytes - sum(
            buffer.count * buffer.bytes for buffer in attribution.buffers
        )
        yield [(f"    and {rest:,} more, with {format_bytes(nbytes)}", "dim")]
    yield from ([("  note: ", "bold yellow"), (caveat, "")] for caveat in section.caveats)
    if section.advice:
        yield [("  help: ", "bold"), (section.advice.text, "")]
    yield []


def _row(buffer: BufferReport) -> tuple[str, ...]:
    size = f"{buffer.count} x " * (buffer.count > 1) + format_bytes(buffer.bytes)
    name = (
        buffer.name if len(buffer.name) <= LONGEST_NAME else f"...{buffer.name[3 - LONGEST_NAME :]}"
    )
    return (
        size,
        buffer.type,
        buffer.role,
        name,
        buffer.location.without_column if buffer.location else "",
    )
