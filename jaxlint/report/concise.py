"""One line for each finding."""

from __future__ import annotations

from collections.abc import Iterator

from jaxlint.findings import Report
from jaxlint.report.terminal import SEVERITY_STYLES, Line


def render(report: Report) -> Iterator[Line]:
    for finding in report.findings:
        yield [
            (f"{finding.location}: ", "bold"),
            (f"{finding.severity}[{finding.rule}]", SEVERITY_STYLES[finding.severity]),
            (f": {finding.message}", ""),
        ]
