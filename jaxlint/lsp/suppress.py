"""Where to write the comment that suppresses a finding."""

from __future__ import annotations

import contextlib
import re
import tokenize
from collections.abc import Sequence

from jaxlint.findings import Finding

_LISTED = re.compile(r"#\s*jaxlint\s*:\s*ignore\s*\[[^\]]*(?=\])", re.IGNORECASE)


def suppression(finding: Finding, lines: Sequence[str]) -> tuple[int, int, str] | None:
    """A line and a column, from 1, and the text to insert there."""
    place, comments, ends = finding.location, {}, set()
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens((line + "\n" for line in lines).__next__):
            if token.type == tokenize.COMMENT:
                comments[token.start[0]] = token
            elif token.type in (tokenize.NL, tokenize.NEWLINE):
                ends.add(token.start[0])
    # A line that ends in a backslash, or within a string, has no room for a comment.
    for line in (line for line in (place.line, place.end_line) if line in ends):
        comment = comments.get(line)
        if comment and (listed := _LISTED.search(comment.string)):
            return line, comment.start[1] + listed.end() + 1, f", {finding.rule}"
        return line, len(lines[line - 1].rstrip()) + 1, f"  # jaxlint: ignore[{finding.rule}]"
    return None
