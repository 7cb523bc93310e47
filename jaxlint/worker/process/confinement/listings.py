"""What `os.scandir` returns under the overlay."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any


class Entry:
    """An `os.DirEntry` that has the path that was asked for, wherever the file really is."""

    def __init__(self, folder: Any, found: os.DirEntry[Any]) -> None:
        self._found, self.path = found, os.path.join(folder, found.name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._found, name)

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return repr(self._found)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class Listing:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = iter(list(entries))

    def __iter__(self) -> Listing:
        return self

    def __next__(self) -> Entry:
        return next(self._entries)

    def __enter__(self) -> Listing:
        return self

    def close(self, *_exception: object) -> None:
        self._entries = iter(())

    __exit__ = close
