"""GitHub Actions' workflow commands, which it shows on the lines of a pull request."""

from __future__ import annotations

from jaxlint.findings import Finding, Report
from jaxlint.report import checkout, prose, summary, terminal


def render(report: Report) -> str:
    lines = [_annotation(finding) for finding in report.findings]
    for result in report.files:
        if result.status in ("partial", "error"):
            title = f"jaxlint: {summary.HEADINGS[result.status]}"
            lines.append(_command("notice", result.reason or "", result.path, title=title))
    # The closing line has none of the project's text, so it cannot pass for a command.
    return "\n".join([*lines, summary.closing_line(report)]) + "\n"


def _annotation(finding: Finding) -> str:
    place = finding.location
    position: dict[str, object] = {}
    # A notebook's lines count within a cell, and GitHub would count them in its JSON.
    if place.cell is None:
        position = {"line": place.line, "endLine": place.end_line}
        if place.line == place.end_line:  # It refuses columns on a range of lines.
            position |= {"col": place.column, "endColumn": place.end_column}
    message = f"{place}: {prose.describe(finding, with_related=True)}"
    title = f"jaxlint ({finding.rule})"
    return _command(finding.severity, message, place.path, **position, title=title)


def _command(name: str, message: str, path: str, **details: object) -> str:
    properties = {"file": checkout.relative(path), **details}
    fields = (
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{name} {','.join(fields)}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return terminal.printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
