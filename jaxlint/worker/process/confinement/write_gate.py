"""The last resort on Linux: seccomp refuses every write that does not come through here.

It cannot read a path, but it can read the `dir_fd` beside one, which the kernel ignores if the
path is absolute. Python's file functions pass `PASS` there, for paths in the scratch folder only.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
from typing import Any

from ...patches import Function

PASS = 0x4A4158
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each function, the positions of the paths that it changes, and the keyword of their `dir_fd`.
_CHANGED_PATHS = {
    **dict.fromkeys(("mkdir", "open", "remove", "rmdir", "unlink"), ((0, "dir_fd"),)),
    **dict.fromkeys(("rename", "replace"), ((0, "src_dir_fd"), (1, "dst_dir_fd"))),
    "symlink": ((1, "dir_fd"),),
}


def install(scratch: str) -> None:
    inside = os.path.realpath(scratch) + os.sep
    for name, paths in _CHANGED_PATHS.items():
        setattr(os, name, _passing(getattr(os, name), paths, inside))
    open_descriptor, open_file = os.open, builtins.open

    def opener(path: Any, flags: int) -> int:
        return open_descriptor(path, flags, 0o666)

    @functools.wraps(open_file)
    def opening(*args: Any, **kwargs: Any) -> Any:
        return open_file(*args, **kwargs if len(args) > 7 else {"opener": opener, **kwargs})

    vars(builtins)["open"] = vars(io)["open"] = opening


def _passing(function: Function, paths: tuple[tuple[int, str], ...], inside: str) -> Function:
    realpath, is_open = os.path.realpath, function is os.open

    def where(given: Any, folder: int | None) -> str:
        path = os.path.join("" if folder is None else f"/proc/self/fd/{folder}", os.fsdecode(given))
        parent, name = os.path.split(path.rstrip(os.sep))
        # Only opening follows a link at the end.
        is_whole = is_open or name in ("", os.curdir, os.pardir)
        return realpath(path) if is_whole else os.path.join(realpath(parent), name)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        only_reads = is_open and len(args) > 1 and not args[1] & WRITING_FLAGS
        if only_reads or len(args) <= paths[-1][0]:
            return function(*args, **kwargs)
        passed, options = list(args), dict(kwargs)
        for position, keyword in paths:
            real = passed[position] = where(args[position], kwargs.get(keyword))
            if not (real.startswith(inside) or (is_open and real == os.devnull)):
                return function(*args, **kwargs)
            options[keyword] = PASS
        return function(*passed, **options)

    return call
