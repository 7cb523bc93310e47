"""The report as SARIF 2.1.0."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jaxlint import __version__, registry
from jaxlint.findings import Finding, Location, Report
from jaxlint.report import checkout, prose, summary
from jaxlint.shared.dependencies import digest

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
ROOT = "%SRCROOT%"


def render(report: Report) -> str:
    rules = sorted({finding.rule for finding in report.findings})
    seen = Counter[str]()
    results = []
    for finding in report.findings:
        path, anchor = checkout.relative(finding.path), finding.anchor
        identity = digest(repr((path, finding.rule, anchor.scope, anchor.code)))
        seen[identity] += 1
        results.append(_result(finding, rules.index(finding.rule), f"{identity}:{seen[identity]}"))
    driver = {"name": "jaxlint", "version": __version__, "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {ROOT: {"uri": checkout.root().as_uri().rstrip("/") + "/"}},
        "invocations": [
            {
                "executionSuccessful": not report.errors,
                "toolExecutionNotifications": _notifications(report),
            }
        ],
        "results": results,
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(name: str) -> dict[str, Any]:
    sentence = f"{registry.summary_of(name)}."
    return {
        "id": name,
        "shortDescription": _message(sentence),
        "fullDescription": _message(sentence),
        "help": {
            **_message(f"{sentence} For the reason and the remedy, run: jaxlint explain {name}"),
            "markdown": _braces_doubled(registry.rule_page(name)),
        },
    }


def _result(finding: Finding, rule_index: int, fingerprint: str) -> dict[str, Any]:
    text = _escaped(_within(finding.location) + prose.describe(finding))
    # GitHub shows a related location only where the message links to it.
    for number, related in enumerate(finding.related):
        text += f"\n{_link(str(related.location), number)}: {_escaped(related.message)}"
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [_location(finding.location)],
        "relatedLocations": [
            {"id": i, **_location(r.location), "message": _message(_within(r.location) + r.message)}
            for i, r in enumerate(finding.related)
        ],
        "partialFingerprints": {"anchor/v1": fingerprint},
        "properties": {"bytes": finding.bytes, "evidence": finding.evidence},
    }


def _notifications(report: Report) -> list[dict[str, Any]]:
    found = [{"level": "error", "message": _message(error)} for error in report.errors]
    found += [{"level": "warning", "message": _message(notice)} for notice in report.notices]
    # The level "error" would mean that the whole run failed.
    return found + [
        {
            "level": "warning" if result.status == "error" else "note",
            "message": _message(f"{summary.HEADINGS[result.status]}: {result.reason}"),
            "locations": [{"physicalLocation": {"artifactLocation": _artifact(result.path)}}],
        }
        for result in report.files
        if result.status in summary.HEADINGS
    ]


def _within(place: Location) -> str:
    return f"cell {place.cell}, line {place.line}: " if place.cell else ""


def _location(place: Location) -> dict[str, Any]:
    if place.cell:  # A notebook's lines count within a cell, which SARIF cannot say.
        place = Location(place.path, 1, 1, 1, 2)
    region = {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }
    return {"physicalLocation": {"artifactLocation": _artifact(place.path), "region": region}}


def _artifact(path: str) -> dict[str, str]:
    relative = checkout.relative(path)
    if relative.startswith("../"):  # A relative reference may not leave its base.
        return {"uri": Path(os.path.abspath(path)).as_uri()}
    return {"uri": quote(os.fsencode(relative)), "uriBaseId": ROOT}


def _message(text: str) -> dict[str, str]:
    return {"text": _escaped(text)}


def _escaped(text: str) -> str:
    """In a message, `[a](b)` is a link and `{0}` is a placeholder."""
    return _braces_doubled(_brackets_escaped(text) if "](" in text else text)


def _link(text: str, location: int) -> str:
    return f"[{_braces_doubled(_brackets_escaped(text))}]({location})"


def _brackets_escaped(text: str) -> str:
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text)


def _braces_doubled(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
