"""A finding as plain sentences, for places that show the source themselves."""

from __future__ import annotations

from jaxlint.findings import Finding


def notes(finding: Finding) -> dict[str, str]:
    """What follows the message, by title."""
    shapes = ", ".join(filter(None, [finding.evidence, finding.origin]))
    found = {
        "shapes": shapes if finding.evidence != "source" else None,
        "note": finding.note,
        "help": finding.help,
    }
    return {title: text for title, text in found.items() if text}


def describe(finding: Finding, with_related: bool = False) -> str:
    related = [f"{item.location}: {item.message}" for item in finding.related if with_related]
    titled = [f"{title}: {text}" for title, text in notes(finding).items()]
    return "\n".join([finding.message, *related, *titled])
