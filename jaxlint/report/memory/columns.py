"""Rows of text, lined up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxlint.report import terminal
from jaxlint.report.terminal import Line


def aligned(
    rows: Sequence[Sequence[str]], styles: Sequence[str], indent: int = 4
) -> Iterator[Line]:
    """The first column holds sizes, and is flush right. One that is empty takes no room."""
    widths = [max(map(terminal.width, column)) for column in zip(*rows, strict=True)]
    for size, *cells in rows:
        line, gap = [(" " * indent + size.rjust(widths[0]), styles[0])], 2
        for cell, width, style in zip(cells, widths[1:], styles[1:], strict=True):
            if cell:
                line.append((" " * gap + cell, style))
                gap = 0
            gap += width - terminal.width(cell) + (2 if width else 0)
        yield line
