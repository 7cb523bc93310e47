"""The report as JSON. Keys may be added, but never changed or taken away."""

from __future__ import annotations

import json
from dataclasses import asdict

from jaxlint.findings import Finding, Report

VERSION = 1


def render(report: Report) -> str:
    document = {
        "version": VERSION,
        "findings": [_finding(finding) for finding in report.findings],
        "files": [asdict(result) for result in report.files],
        "baselined": report.baselined,
        "notices": report.notices,
        "errors": report.errors,
    }
    return json.dumps(document, indent=2)


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        **asdict(finding.location),
        "message": finding.message,
        "bytes": finding.bytes,
        "evidence": finding.evidence,
        "origin": finding.origin,
        "note": finding.note,
        "help": finding.help,
        "related": [{**asdict(r.location), "message": r.message} for r in finding.related],
    }
