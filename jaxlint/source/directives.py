"""The `# jaxlint:` comments of a file."""

from __future__ import annotations

import ast
import contextlib
import io
import re
import tokenize
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from jaxlint.errors import unknown
from jaxlint.shared.names import canonical_name
from jaxlint.shared.record import Frame
from jaxlint.source import syntax
from jaxlint.source.file import SourceFile

EVERY_RULE = "*"
_DIRECTIVE = re.compile(r"#\s*jaxlint\s*:\s*([\w-]*)\s*(.*)", re.IGNORECASE)
_RULE_LIST = re.compile(r"\[([^\]]*)\]")


@dataclass(frozen=True)
class Suppression:
    rules: tuple[str, ...]
    # The line that it is about, or None for the whole file.
    line: int | None
    at: Frame


@dataclass
class Directives:
    suppressions: list[Suppression] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def suppressing(self, rule: str, first_line: int, last_line: int) -> list[Suppression]:
        here = (found for found in self.suppressions if found.line in (None, first_line, last_line))
        return [found for found in here if rule in found.rules or EVERY_RULE in found.rules]


def read_directives(source: SourceFile, known_rules: Collection[str]) -> Directives:
    directives = Directives()
    if _DIRECTIVE.search(source.text):
        for comment, applies_to in _comments(source.text):
            if match := _DIRECTIVE.search(comment.string):
                line, start = comment.start[0], comment.start[1] + match.start()
                column, end = (len(comment.line[:i].encode()) for i in (start, comment.end[1]))
                at = Frame(str(source.path), line, column, line, end)
                try:
                    _apply(directives, match, at, applies_to, known_rules)
                except ValueError as error:
                    directives.problems.append(f"{source.display_path}:{line}: {error}")
    return directives


def check_target(text: str) -> str:
    """Raises `ValueError` unless `text` is a call."""
    if not isinstance(syntax.expression(text), ast.Call):
        raise ValueError(f"a target is a call, such as `loss(f32[8, 128])`, not `{text}`")
    return text.strip()


def _apply(
    directives: Directives, match: re.Match[str], at: Frame, line: int, known: Collection[str]
) -> None:
    verb, rest = canonical_name(match[1]), match[2]
    if verb == "trace":
        directives.targets.append(check_target(rest))
        return
    if verb not in ("ignore", "ignore-file"):
        raise ValueError(unknown("directive", verb, ("ignore", "ignore-file", "trace")))
    listed = _RULE_LIST.match(rest)
    if not listed and rest and not rest.startswith(("#", "--")):
        raise ValueError(f"write the rules in brackets, as in `# jaxlint: {verb}[rule]`")
    rules = [canonical_name(name) for name in listed[1].split(",")] if listed else [EVERY_RULE]
    directives.suppressions.append(
        Suppression(tuple(rules), line if verb == "ignore" else None, at)
    )
    for rule in rules:
        if listed and rule and rule not in known:
            raise ValueError(unknown("rule", rule, known))


def _comments(text: str) -> Iterator[tuple[tokenize.TokenInfo, int]]:
    """Each comment, with the line it is about: the next, if it stands alone."""
    alone: list[tokenize.TokenInfo] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            line = token.start[0]
            if token.type == tokenize.COMMENT and token.line.lstrip().startswith("#"):
                alone.append(token)
            elif token.type == tokenize.COMMENT:
                yield token, line
            elif token.type != tokenize.NL:
                yield from ((comment, line) for comment in alone)
                alone.clear()
