"""Write styled lines and show progress. rich is loaded only when there is a terminal to use it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

# Pieces of text, each with a style in rich's notation.
Line = list[tuple[str, str]]
SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow"}


def write(lines: Iterable[Line], stream: TextIO) -> None:
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        from rich.console import Console
        from rich.text import Text

        console = Console(file=stream, soft_wrap=True)
        for line in lines:
            console.print(Text.assemble(*[(printable(text), style) for text, style in line]))
    else:
        stream.write(plain(lines))


def tell(severity: str, message: str) -> None:
    write([[(f"jaxlint: {severity}", SEVERITY_STYLES[severity]), (f": {message}", "")]], sys.stderr)


def plain(lines: Iterable[Line]) -> str:
    return "".join(printable("".join(text for text, _ in line)) + "\n" for line in lines)


def printable(text: str) -> str:
    """Source text and exception messages must not be able to drive the terminal."""
    text = text.replace("\t", "    ").replace("\f", " ")
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class ProgressDisplay:
    """On a terminal, a bar with lines above it. They go at the end, unless that is abrupt."""

    def __init__(self, label: str = "Tracing") -> None:
        self._label, self.is_shown = label, sys.stderr.isatty()
        self._lines: list[Line] = []
        self._bar: Progress | None = None

    def __enter__(self) -> ProgressDisplay:
        return self

    def __exit__(self, error: object, *_details: object) -> None:
        if self._bar:
            self._bar.stop()
        if error:
            write(self._lines, sys.stderr)

    def __call__(self, done: int, total: int) -> None:
        if self.is_shown:
            # A run that the cache answers shows no bar, and is spared the import.
            self._bar = self._bar or self._start()
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def show(self, lines: Iterable[Line]) -> None:
        self._lines = list(lines)

    def _start(self) -> Progress:
        from rich.console import Console, RenderableType
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
        from rich.text import Text

        console, display = Console(stderr=True), self

        class Bar(Progress):
            def get_renderables(self) -> Iterator[RenderableType]:
                for line in display._lines[: max(console.height - 2, 1)]:
                    parts = [(printable(text), style) for text, style in line]
                    yield Text.assemble(*parts, no_wrap=True, overflow="ellipsis")
                yield from super().get_renderables()

        columns = (self._label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        bar = Bar(*columns, console=console, transient=True)
        bar.add_task("", total=None)
        bar.start()
        return bar
