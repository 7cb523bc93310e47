"""The closing lines: how much was checked, and why not the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from jaxlint.findings import FileResult, Report
from jaxlint.report.terminal import Line
from jaxlint.shared.phrases import counted, first_and_more

MOST_PATHS_PER_REASON = 3
HEADINGS = {"partial": "partly traced", "source-only": "not traced", "error": "failed"}


def render(report: Report) -> Iterator[Line]:
    by_reason: defaultdict[tuple[str, str | None], list[FileResult]] = defaultdict(list)
    for result in report.files:
        if result.status in HEADINGS:
            by_reason[HEADINGS[result.status], result.reason].append(result)
    for result in report.files:
        if result.launch:
            yield [("ran: ", "green"), (result.path, "bold"), (f" {result.launch}", "")]
    for (heading, reason), results in by_reason.items():
        shown = first_and_more([result.path for result in results], MOST_PATHS_PER_REASON)
        yield [(f"{heading}: ", "yellow"), (shown, "bold"), (f": {reason}", "")]
        for line in (results[0].suggestion or "").splitlines():
            yield [(f"    {line}", "cyan")]
    for path in report.written:
        yield [("wrote the baseline: ", "green"), (path, "bold")]
    yield [(closing_line(report), "bold")]


def closing_line(report: Report) -> str:
    if not report.files:
        return "Nothing was checked: there are no Python files to lint."
    counts = Counter[str](result.status for result in report.files)
    others = {**HEADINGS, "skipped": "without JAX"}
    rest = ", ".join(f"{counts[s]} {label}" for s, label in others.items() if s in counts)
    coverage = f"Traced {counts['traced']} of {counted(len(report.files), 'file')}"
    coverage += f" ({rest})." if rest else "."
    if report.baselined:
        new = counted(len(report.findings), "new finding") if report.findings else "No new findings"
        return f"{new}, and {report.baselined} in the baseline. {coverage}"
    if report.findings:
        return f"{counted(len(report.findings), 'finding')}. {coverage}"
    if counts["traced"] or counts["partial"]:
        return f"No findings. {coverage}"
    if counts["source-only"]:
        return f"Only the source was read, which misses most hazards. {coverage}"
    return f"No JAX code was checked. {coverage}"
