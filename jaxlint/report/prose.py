"""A finding as plain sentences, for places that show the source themselves."""

from __future__ import annotations

from jaxlint.findings import Finding
from jaxlint.registry import UNCHECKED


def notes(finding: Finding) -> dict[str, str]:
    """What follows the message, by title."""
    has_shapes = finding.evidence != "source" and finding.rule != UNCHECKED
    shapes = ", ".join(filter(None, [finding.evidence, finding.origin]))
    found = {
        "shapes": shapes if has_shapes else None,
        "note": finding.note,
        "help": finding.help,
    }
    return {title: text for title, text in found.items() if text}


def describe(finding: Finding, with_related: bool = False) -> str:
    related = [f"{item.location}: {item.message}" for item in finding.related if with_related]
    titled = [f"{title}: {text}" for title, text in notes(finding).items()]
    return "\n".join([finding.message, *related, *titled])
