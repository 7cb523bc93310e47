"""One line for each finding."""

from __future__ import annotations

from collections.abc import Iterator

from jaxlint.findings import Report
from jaxlint.report.terminal import SEVERITY_STYLES, Line


def render(report: Report) -> Iterator[Line]:
    for finding in report.findings:
        place = finding.location
        yield [
            (f"{place.path}:{place.line}:{place.column}: ", "bold"),
            (f"{finding.severity}[{finding.rule}]", SEVERITY_STYLES[finding.severity]),
            (f": {finding.message}", ""),
        ]
