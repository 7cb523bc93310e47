"""The report for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxlint.memory.model import BufferReport, FileReport, Section
from jaxlint.report.memory import wording
from jaxlint.report.memory.columns import aligned
from jaxlint.report.terminal import Line
from jaxlint.shared.units import format_bytes

LONGEST_NAME = 40
# A line or a buffer with less of the peak is only counted, unless all are asked for.
LEAST_SHARE = 0.005
_VERDICT_STYLES = {True: "bold green", False: "bold red", None: "bold"}


def render(reports: Sequence[FileReport], top: int, everything: bool) -> Iterator[Line]:
    """All but the advice, which takes longer."""
    for report in reports:
        if report.status != "skipped" or len(reports) == 1:
            yield from _file(report, top, everything)


def advice(reports: Sequence[FileReport]) -> Iterator[Line]:
    for section in (section for report in reports for section in report.sections):
        if section.advice:
            yield [(f"help for {wording.title(section)}: ", "bold"), (section.advice.text, "")]


def _file(report: FileReport, top: int, everything: bool) -> Iterator[Line]:
    yield [(f"{report.path}: ", "bold"), (wording.headline(report), _VERDICT_STYLES[report.fits])]
    yield from ([(f"  {note}", "")] for note in wording.notes(report))
    yield from ([(f"    {line}", "dim")] for line in (report.suggestion or "").splitlines())
    yield []
    shown = wording.sections_to_show(report, everything)
    for section in shown:
        yield from _section(section, top, 0 if everything else LEAST_SHARE * section.total)
    if hidden := len(report.sections) - len(shown):
        yield [(f"{hidden} smaller not shown: pass --all", "dim")]
        yield []


def _section(section: Section, top: int, least: float) -> Iterator[Line]:
    yield [
        (wording.title(section), "bold"),
        (f": {wording.total(section)}", "bold cyan"),
        (f", {wording.basis(section)}", ""),
    ]
    yield from aligned(wording.roles(section), ("cyan", "", "dim"))
    if lines := [line for line in section.lines[:top] if line.bytes >= least]:
        yield [("  lines at the peak:", "")]
        rows = [(format_bytes(n.bytes), n.location.without_column, n.code) for n in lines]
        yield from aligned(rows, ("cyan", "bold", ""))
    yield from _buffers(section, least)
    if section.collectives:
        yield [(f"  {wording.collectives_title(section)}:", "")]
        yield from aligned(wording.collectives(section)[:top], ("cyan", "", "", "yellow", "bold"))
    parts = (f"{name} {size}" for name, size in wording.parts(section) if size != "0 B")
    yield [(f"  in all: {'; '.join(parts) or 'nothing'}", "dim")]
    yield from ([("  note: ", "bold yellow"), (caveat, "")] for caveat in section.caveats)
    yield []


def _buffers(section: Section, least: float) -> Iterator[Line]:
    attribution = section.attribution
    buffers = [buffer for buffer in attribution.buffers if buffer.count * buffer.bytes >= least]
    if not buffers:
        return
    yield [("  largest buffers at the peak:", "")]
    yield from aligned(list(map(_row, buffers)), ("cyan", "", "", "", "bold"))
    if rest := attribution.count - sum(buffer.count for buffer in buffers):
        nbytes = attribution.bytes - sum(buffer.count * buffer.bytes for buffer in buffers)
        yield [(f"    and {rest:,} more, with {format_bytes(nbytes)}", "dim")]


def _row(buffer: BufferReport) -> tuple[str, ...]:
    size = (f"{buffer.count} x " if buffer.count > 1 else "") + format_bytes(buffer.bytes)
    name = (
        buffer.name if len(buffer.name) <= LONGEST_NAME else f"...{buffer.name[3 - LONGEST_NAME :]}"
    )
    place = buffer.location.without_column if buffer.location else ""
    return size, wording.buffer_type(buffer), buffer.role, name, place
