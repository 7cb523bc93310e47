"""Read the commands in a README or a shell script, as text. Nothing is run.

Only the file's own variables have values. The environment's could be secrets.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.files import text_of

# Stands before the name of whatever the text leaves open: `<data>`, `$1`, `$(date)`.
OPEN = "\0"
LONGEST_LINE = 20_000

_ASSIGNMENT = re.compile(
    r"\s*(?:(?:export|local|readonly|declare(?: -\w+)*)\s+)?([A-Za-z_]\w*)(=|\+=|\s*[:?]?=\s*)(.*)"
)
_LOOP = re.compile(r"\bfor\s+(\w+)\s+in\s+([^;]+)")
_EXPANSION = re.compile(
    r"""\$\{(?P<braced>\w+)(?:\[(?P<index>[^]]*)\])?(?::?[-=](?P<default>[^{}]*)|[^{}]*)\}
    |\$\((?P<command>[^()]*)\)|\$(?P<bare>[A-Za-z_]\w*|[\d@*])""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"<([A-Za-z][^<>\n]*?)(?<! )>|(?<=[ =/])\{+([A-Za-z_]\w*)\}+")
_OPTIONAL_PART = re.compile(r"(?<= )\[(?:-[^]]*|[A-Za-z_ ]+(?:\.\.\.)?)\]|(?<= )\.\.\.(?!\S)")


class Line(NamedTuple):
    number: int
    # With its continuation lines joined, and its variables replaced.
    text: str
    # Where the latest `cd` went.
    folder: str


def lines_of(content: bytes) -> Iterator[Line]:
    variables, folder = {"PWD": ["."], "HOME": ["~"]}, ""
    for number, written in _joined(text_of(content).replace(OPEN, "").replace("\xa0", " ")):
        line = _expanded(written, variables)
        if loop := _LOOP.search(line):
            variables[loop[1]] = [_first_of_range(word) for word in words_of(loop[2])] or [OPEN]
            line = _expanded(written, variables)  # Its body may be on the same line.
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, operator, value = assignment.groups()
            is_array, is_make = value.startswith("("), operator not in ("=", "+=")
            words = words_of(value.strip("() ") if is_array else value)
            if is_array:
                values = [shlex.quote(word) for word in words] or [""]
            else:
                values = [" ".join(words if is_make else words[:1])]
            earlier = variables.get(name, []) if operator == "+=" else []
            variables[name] = [" ".join([*earlier, *values])[:LONGEST_LINE]] if earlier else values
        if moved := re.search(r"(?:^|[\s;&(])cd\s+(\S[^;&]*)", line):
            folder = "".join(words_of(moved[1])[:1])
        yield Line(number, line, folder)


def words_of(command: str) -> list[str]:
    """Up to a pipe, a redirection, a comment, or the quote that the command is inside."""
    command = _PLACEHOLDER.sub(lambda found: _open(found[1] or found[2]), command)
    command = re.sub(r"`[^`]*`", _open("output"), _OPTIONAL_PART.sub("", command))
    part = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\([^()\s"'\\]*\)|[^\s"'\\;&|<>`()])"""
    simple = re.match(rf"(?:\s*(?!#|\d>){part}++)*+", command)
    return shlex.split(simple[0]) if simple else []


def _joined(text: str) -> Iterator[tuple[int, str]]:
    start, pending = 0, ""
    for number, line in enumerate(text.splitlines(), 1):
        if pending:  # A command in a comment has the mark on each of its lines.
            is_comment = pending.lstrip().startswith("#")
            line = re.sub(r"^\s*#" if is_comment else r"^\s*(#.*|> )", "", line)
        else:
            start = number
        pending += line.rstrip()
        is_array = re.match(r"[\w\s-]+\+?=\([^)]*$", pending)
        is_string = re.match(r'[\w\s]+\+?="[^"]*$', pending)
        if (pending.endswith("\\") or is_array or is_string) and len(pending) < LONGEST_LINE:
            pending = pending.removesuffix("\\") + " "
        else:
            yield start, pending[:LONGEST_LINE]
            pending = ""
    if pending:
        yield start, pending


def _expanded(line: str, variables: dict[str, list[str]]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found["braced"] or found["bare"] or found["command"]
        if name in ("@", "*"):
            return ""
        values, index = variables.get("PWD" if name == "pwd" else name), found["index"]
        if values and not (values == [""] and found["default"]):
            if index in ("@", "*"):
                return " ".join(values)
            is_known = index and index.isdecimal() and int(index) < len(values)
            return values[int(index) if is_known else 0]
        return _open(name) if found["default"] is None else found["default"]

    line = re.sub(r'"(\$\{\w+\[@\]\}|\$@)"', r"\1", line.replace("`pwd`", "."))
    line = re.sub(r"\$\(seq (\d+) [\d ]+\)", r"\1", line)
    for _ in range(3):  # From the inside out, as in `${RATES[$i]}`.
        line = _EXPANSION.sub(value, line)[:LONGEST_LINE]
    return line


def _open(name: str) -> str:
    # A letter first, so that it is never taken for a size.
    return OPEN + re.sub(r"^(?=\d)", "arg", re.sub(r"\W+", "_", name).strip("_"))


def _first_of_range(word: str) -> str:
    return re.sub(r"\{(\w+)(\.\.|,)[^}]*\}", r"\1", word)
