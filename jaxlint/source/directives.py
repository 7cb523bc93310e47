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
from jaxlint.source.file import SourceFile

EVERY_RULE = "*"
_DIRECTIVE = re.compile(r"#\s*jaxlint\s*:\s*([\w-]*)\s*(.*)", re.IGNORECASE)
_RULE_LIST = re.compile(r"\[([^\]]*)\]")


@dataclass
class Directives:
    ignored_on_line: dict[int, set[str]] = field(default_factory=dict)
    ignored_in_file: set[str] = field(default_factory=set)
    targets: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def ignores(self, rule: str, first_line: int, last_line: int) -> bool:
        on_ends = (self.ignored_on_line.get(line, ()) for line in (first_line, last_line))
        return bool({rule, EVERY_RULE} & self.ignored_in_file.union(*on_ends))


def read_directives(source: SourceFile, known_rules: Collection[str]) -> Directives:
    directives = Directives()
    if "jaxlint" in source.text.lower():
        for line, applies_to, comment in _comments(source.text):
            if match := _DIRECTIVE.search(comment):
                try:
                    _apply(directives, canonical_name(match[1]), match[2], applies_to, known_rules)
                except ValueError as error:
                    directives.problems.append(f"{source.display_path}:{line}: {error}")
    return directives


def canonical_name(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def check_target(text: str) -> str:
    """Raises `ValueError` unless `text` is a call."""
    try:
        is_call = isinstance(ast.parse(text.strip(), mode="eval").body, ast.Call)
    except SyntaxError:
        is_call = False
    if not is_call:
        raise ValueError(f"a target is a call, such as `loss(f32[8, 128])`, not `{text}`")
    return text.strip()


def _apply(directives: Directives, verb: str, rest: str, line: int, known: Collection[str]) -> None:
    if verb == "trace":
        directives.targets.append(check_target(rest))
        return
    if verb not in ("ignore", "ignore-file"):
        raise ValueError(unknown("directive", verb, ("ignore", "ignore-file", "trace")))
    listed = _RULE_LIST.match(rest)
    if not listed and rest and not rest.startswith(("#", "--")):
        raise ValueError(f"write the rules in brackets, as in `# jaxlint: {verb}[rule]`")
    rules = [canonical_name(name) for name in listed[1].split(",")] if listed else [EVERY_RULE]
    on_line = directives.ignored_on_line.setdefault(line, set())
    (on_line if verb == "ignore" else directives.ignored_in_file).update(rules)
    for rule in rules:
        if listed and rule and rule not in known:
            raise ValueError(unknown("rule", rule, known))


def _comments(text: str) -> Iterator[tuple[int, int, str]]:
    """Each comment, with its line and the line it is about: the next, if it stands alone."""
    alone: list[tokenize.TokenInfo] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            line = token.start[0]
            if token.type == tokenize.COMMENT and token.line.lstrip().startswith("#"):
                alone.append(token)
            elif token.type == tokenize.COMMENT:
                yield line, line, token.string
            elif token.type != tokenize.NL:
                yield from ((comment.start[0], line, comment.string) for comment in alone)
                alone.clear()
