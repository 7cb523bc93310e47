"""What a run looked at, so that a later one can tell whether its result still holds.

A dependency is named in one of these ways. The worker uses this too.

    /a/b    a file's content, or what else is at that path
    /a/b/   a folder's listing
    @/a/b   a path's size, mode and times
    $NAME   a variable; `$` alone is the names of all variables
    ?       something that could not be seen, so the result is not to be kept
"""

from __future__ import annotations

import functools
import hashlib
import os
import stat
from collections.abc import Mapping

TIMES, VARIABLE, UNSEEN = "@", "$", "?"
# A larger file is data, and is known by its size and times.
LARGEST_HASHED = 4 << 20
# As in OCI images, `.wh.NAME` among the contents that replace files on disk hides `NAME`.
WHITEOUT = ".wh."
# Among the lines of the functions that ran, this stands for every docstring of the file.
DOCSTRINGS = 0
_FILE = "file "


class Dependencies:
    """Each has the signature that it had when it was first looked at."""

    def __init__(self, contents: Mapping[str, bytes] | None = None) -> None:
        """`contents` replace what is on disk."""
        self.signatures: dict[str, str] = {}
        self._contents = contents or {}

    def note(self, name: str | os.PathLike[str]) -> str:
        name = os.fspath(name)
        if name not in self.signatures:
            self.signatures[name] = _signature(name)
        return self.signatures[name]

    def is_file(self, path: str | os.PathLike[str]) -> bool:
        return self._as_replaced(path).startswith(_FILE)

    def exists(self, path: str | os.PathLike[str]) -> bool:
        return not self._as_replaced(path).startswith("error")

    def read(self, path: str | os.PathLike[str]) -> bytes:
        # In this order, a change in between makes the signature too old, which is the safe side.
        self.note(path)
        if os.fspath(path) in self._contents:
            return self._contents[os.fspath(path)]
        with open(path, "rb") as file:
            return file.read()

    def in_effect(self, name: str) -> str:
        """Its signature with `contents` in place. It matches no other if that cannot be told."""
        if not all(self.replaced.values()) or (name[0] == TIMES and name[1:] in self.replaced):
            return UNSEEN
        return _FILE + digest(self._contents[name]) if name in self.replaced else self.note(name)

    @functools.cached_property
    def replaced(self) -> dict[str, bool]:
        """The paths at which `contents` are unlike the disk, and whether a file is there."""
        on_disk = {path: self.note(path) for path in self._contents}
        return {
            path: signature.startswith(_FILE)
            for path, signature in on_disk.items()
            if signature != _FILE + digest(self._contents[path])
        }

    def _as_replaced(self, path: str | os.PathLike[str]) -> str:
        signature = self.note(path)
        if os.fspath(path) in self._contents:
            return _FILE
        return "error" if self._contents and whiteout_of(path) in self._contents else signature


def whiteout_of(path: str | os.PathLike[str]) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, WHITEOUT + name)


def digest(content: bytes | str) -> str:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:32]


def _signature(name: str) -> str:
    try:
        if name.startswith(TIMES):
            return _times(os.stat(name[1:]))
        if name == VARIABLE:
            return digest(repr(sorted(os.environ)))
        if name.startswith(VARIABLE):
            return digest(repr(os.environ.get(name[1:])))
        link = f" {digest(os.readlink(name))}" if os.path.islink(name) else ""
    except (OSError, ValueError) as error:
        return _error(error)
    return _content(name) + link


def _content(path: str) -> str:
    try:
        info = os.stat(path)
        if path.endswith(os.sep):
            with os.scandir(path) as entries:
                kept = (entry for entry in entries if entry.name != "__pycache__")
                return digest(repr(sorted((entry.name, entry.is_dir()) for entry in kept)))
    except (OSError, ValueError) as error:
        return _error(error)
    if not stat.S_ISREG(info.st_mode):
        return f"kind {stat.S_IFMT(info.st_mode)}"
    if info.st_size <= LARGEST_HASHED:
        try:
            with open(path, "rb") as file:
                return _FILE + digest(file.read())
        except OSError:
            pass
    return _FILE + _times(info)


def _times(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_mode} {info.st_mtime_ns} {info.st_ctime_ns}"


def _error(error: Exception) -> str:
    return f"error {getattr(error, 'errno', None)}"
