"""Change one cell's source in a notebook's JSON text, and nothing else of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def cell_source(text: str, cell: int) -> str:
    """Cells count from 1."""
    return "".join(json.loads(text[_source_span(text, cell)]))


def with_cell_source(text: str, cell: int, source: str) -> str:
    span = _source_span(text, cell)
    escapes = text.lstrip("\ufeff").isascii()
    if text[span.start] != "[":
        return text[: span.start] + json.dumps(source, ensure_ascii=escapes) + text[span.stop :]
    items = list(_children(text, span.start))
    # A line that stays keeps its own escapes.
    spelled = {json.loads(text[item]): text[item] for item in items}
    lines = [
        spelled.get(line) or json.dumps(line, ensure_ascii=escapes)
        for line in _LINE.findall(source)
    ]
    separator = "," + text[span.start + 1 : items[0].start]
    if len(items) > 1:
        separator = text[items[0].stop : items[1].start]
    return text[: items[0].start] + separator.join(lines) + text[items[-1].stop :]


def _source_span(text: str, cell: int) -> slice:
    cells = _member(text, _skip(text, 0), "cells")
    return _member(text, list(_children(text, cells.start))[cell - 1].start, "source")


def _member(text: str, start: int, key: str) -> slice:
    parts = list(_children(text, start))
    return {json.loads(text[k]): value for k, value in zip(parts[::2], parts[1::2], strict=True)}[
        key
    ]


def _children(text: str, start: int) -> Iterator[slice]:
    """The items of the array that opens at `start`, or the keys and values of the object."""
    position = _skip(text, start + 1)
    while text[position] not in "]}":
        end = _DECODER.raw_decode(text, position)[1]
        yield slice(position, end)
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    assert match is not None
    return match.end()
