"""Counts and lists, as messages word them."""

from __future__ import annotations

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def first_and_more(items: Sequence[str], shown: int = 1) -> str:
    listed = ", ".join(items[:shown])
    return f"{listed} and {len(items) - shown} more" if len(items) > shown else listed


def error_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]
