"""What a run looked at, so that a later one can tell whether its result still holds.

An input is a path, a path and a slash for a folder's listing, or `$NAME` for a variable.
`$` alone stands for the names of all variables. The worker uses this too.
"""

from __future__ import annotations

import hashlib
import os
import stat

# A larger file is data, and is known by its size and times.
LARGEST_HASHED = 4 << 20
_FILE = "file "


class Inputs:
    """Each input has the signature that it had when it was first looked at."""

    def __init__(self) -> None:
        self.signatures: dict[str, str] = {}

    def note(self, name: str | os.PathLike[str]) -> str:
        name = os.fspath(name)
        if name not in self.signatures:
            link = f" {os.readlink(name)}" if os.path.islink(name) else ""
            self.signatures[name] = _signature(name) + link
        return self.signatures[name]

    def is_file(self, path: str | os.PathLike[str]) -> bool:
        return self.note(path).startswith(_FILE)

    def exists(self, path: str | os.PathLike[str]) -> bool:
        return not self.note(path).startswith("error")

    def read(self, path: str | os.PathLike[str]) -> bytes:
        # In this order, a change in between makes the signature too old, which is the safe side.
        self.note(path)
        with open(path, "rb") as file:
            return file.read()


def digest(content: bytes | str) -> str:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:32]


def _signature(name: str) -> str:
    if name == "$":
        return digest(repr(sorted(os.environ)))
    if name.startswith("$"):
        return digest(repr(os.environ.get(name[1:])))
    try:
        info = os.stat(name)
        if name.endswith(os.sep):
            with os.scandir(name) as entries:
                kept = (entry for entry in entries if entry.name != "__pycache__")
                return digest(repr(sorted((entry.name, entry.is_dir()) for entry in kept)))
    except (OSError, ValueError) as error:
        return f"error {getattr(error, 'errno', None)}"
    if not stat.S_ISREG(info.st_mode):
        return f"kind {stat.S_IFMT(info.st_mode)}"
    if info.st_size <= LARGEST_HASHED:
        try:
            with open(name, "rb") as file:
                return _FILE + digest(file.read())
        except OSError:
            pass
    return f"{_FILE}{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
