"""Write styled lines and show progress. rich is loaded only when there is a terminal to use it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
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


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    with contextlib.ExitStack() as stack:

        @functools.cache  # A run that the cache answers shows none, and is spared the import.
        def display() -> Progress:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

            columns = ("Tracing", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
            shown = Progress(*columns, console=Console(stderr=True), transient=True)
            shown.add_task("", total=None)
            return stack.enter_context(shown)

        yield lambda done, total: display().update(
            display().task_ids[0], completed=done, total=total
        )
