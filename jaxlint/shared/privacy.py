"""Keep the values of environment variables, and what a script has read, out of reports."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

# A shorter value turns up in other text by chance.
SHORTEST_VALUE = 6
_HIDDEN = "..."
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r"""(?<!\w)b?('[^']*'|"[^"]*")""")
# A word of prose, a size, or the name of a type such as `float32` or `ShapeDtypeStruct`.
_ORDINARY = re.compile(r"[A-Za-z][a-z_]{0,24}\d{0,3}|([A-Z][a-z]+)+|[A-Z]{1,5}|\d{1,9}D?")


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text))


def without_variables(text: str, public: Collection[str] = ()) -> str:
    """`$NAME` for each variable's value, and dots for parts of one. `public` words may stay."""
    variables = sorted(os.environ.items(), key=lambda item: (-len(item[1]), item[0]))
    for name, value in variables:
        if len(value) >= SHORTEST_VALUE and value not in public:
            text = text.replace(value, f"${name}")

    def shown(match: re.Match[str]) -> str:
        word = match[0]
        may_be_part = len(word) >= SHORTEST_VALUE and word not in public
        return _HIDDEN if may_be_part and any(word in value for _, value in variables) else word

    return re.sub(r"\$?\w+", shown, text)


def without_quoted_variables(text: str) -> str:
    """For jaxlint's own sentences, which put a script's strings in quotes."""
    return _QUOTED.sub(lambda quoted: without_variables(quoted[0]), text)


def only_words_of(text: str, public: Collection[str]) -> str:
    """For text that the script composed, in which all but the source's words may be data."""

    def shown(word: re.Match[str]) -> str:
        is_variable = word[0].startswith("$") and word[0][1:] in os.environ
        return word[0] if is_variable or word[0].lstrip("$") in public else _HIDDEN

    return _joined(re.sub(r"\$?\w+", shown, without_variables(text, public)))


def without_data(text: str, public: Collection[str]) -> str:
    """For a library's message, which quotes what it was given, or sets it among its own words."""

    def shown(word: re.Match[str]) -> str:
        is_ordinary = word[0] in public or _ORDINARY.fullmatch(word[0])
        return word[0] if is_ordinary or word[0].startswith("$") else _HIDDEN

    text = _QUOTED.sub(lambda quoted: only_words_of(quoted[0], public), text)
    return _joined(re.sub(r"\$?\w+", shown, without_variables(text, public)))


def _joined(text: str) -> str:
    return re.sub(r"\.\.\.([-+/=:@. ]*\.\.\.)+", _HIDDEN, text)
