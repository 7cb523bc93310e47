"""Write styled lines and show progress. rich is loaded only when there is a terminal to use it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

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


def plain(lines: Iterable[Line]) -> str:
    return "".join(printable("".join(text for text, _ in line)) + "\n" for line in lines)


def printable(text: str) -> str:
    """Source text and exception messages must not be able to drive the terminal."""
    text = text.replace("\t", "    ").replace("\f", " ")
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Tracing", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("", total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)
