"""The error for anything that keeps jaxlint from doing its job."""

from __future__ import annotations

from collections.abc import Iterable


class JaxlintError(Exception):
    """Its message is complete enough to show to the user without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Describe a name that does not exist, with the nearest one that does."""
    import difflib

    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0.5)
    hint = f"did you mean `{nearest[0]}`?" if nearest else f"choose from {', '.join(choices)}"
    return f"unknown {kind} `{name}`; {hint}"
