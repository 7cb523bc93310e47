"""A queue of files to check, with a thread of its own."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from jaxlint.source.file import SourceFile

_Result = TypeVar("_Result")


class CheckQueue:
    """Checks one file at a time. A file waits in it at most once."""

    def __init__(self, check: Callable[[Path], Awaitable[None]]) -> None:
        self.thread = ThreadPoolExecutor(1)
        self.parsed: dict[str, SourceFile] = {}
        self.current: Path | None = None
        self._check = check
        self._waiting: list[Path] = []
        self._task: asyncio.Task[None] | None = None

    def add(self, path: Path, first: bool = False) -> None:
        others = [other for other in self._waiting if other != path]
        self._waiting = [path, *others] if first else [*others, path]
        if self._task is None or self._task.done():
            self._task = asyncio.ensure_future(self._work())

    async def call(self, function: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self.thread.submit(function))

    async def _work(self) -> None:
        while self._waiting:
            self.current = self._waiting.pop(0)
            await self._check(self.current)
            self.current = None
