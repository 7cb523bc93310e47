"""Make ordinary writes appear to succeed, by sending them to a mirror in the scratch folder.

This is a courtesy that lets a script carry on past its log folder. It sees only Python's own
file functions; the operating system refuses whatever gets round it.
"""

from __future__ import annotations

import builtins
import contextlib
import errno
import functools
import glob
import importlib
import io
import os
import pathlib
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import Any

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
READERS = ("access", "chdir", "getxattr", "listxattr", "lstat", "readlink", "stat")


def install(scratch: str, root: str, on_read: Callable[[str], None]) -> Overlay:
    """`on_read` is told each real path that is looked at. A listing ends in a slash."""
    overlay = Overlay(scratch, root, on_read)
    replacements: list[tuple[Any, str, Callable[..., Any]]] = [
        (builtins, "open", overlay.open),
        (io, "open", overlay.open),
        (os, "open", overlay.open_descriptor),
        (os, "mkdir", overlay.mkdir),
        (os, "listdir", overlay.listdir),
        (os, "scandir", overlay.scandir),
        (shutil, "rmtree", overlay.remove_tree),
        *[(os, name, overlay.remove) for name in ("remove", "unlink", "rmdir")],
        *[(os, name, overlay.rename) for name in ("rename", "replace")],
        *[(os, name, overlay.link) for name in ("link", "symlink")],
        *[(os, name, overlay.read) for name in READERS if hasattr(os, name)],
    ]
    for owner, name, replacement in replacements:
        redirected = _Redirected(overlay, getattr(owner, name), replacement)
        setattr(owner, name, redirected)
        # pathlib's globs keep their own references, in some versions of Python.
        for holder in (
            getattr(glob, "_StringGlobber", None),
            getattr(pathlib, "_NormalAccessor", None),
        ):
            if getattr(holder, name, None) is redirected.original:
                setattr(holder, name, redirected)
        for abilities in (os.supports_follow_symlinks, os.supports_dir_fd, os.supports_fd):
            if redirected.original in abilities:
                abilities.add(redirected)
    importlib.reload(tempfile)  # It keeps its own reference to `os.unlink`.
    return overlay


class _Redirected:
    """An object and not a function, so that, like a builtin, it never binds as a method."""

    def __init__(
        self, overlay: Overlay, original: Callable[..., Any], replacement: Callable[..., Any]
    ) -> None:
        functools.update_wrapper(self, original)
        self.overlay, self.original, self.replacement = overlay, original, replacement

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not args and not kwargs and self.original.__name__ in ("listdir", "scandir"):
            args = (os.curdir,)
        by_name = args and isinstance(args[0], str | bytes | os.PathLike)
        relative_to_descriptor = any(k.endswith("dir_fd") and v for k, v in kwargs.items())
        if not by_name or relative_to_descriptor or self.overlay.is_busy():
            return self.original(*args, **kwargs)
        with self.overlay.busy():
            return self.replacement(self.original, *args, **kwargs)


class Overlay:
    """Each public method takes the function that it replaces, then that function's arguments."""

    def __init__(self, scratch: str, root: str, on_read: Callable[[str], None]) -> None:
        self._root, self._on_read = root, on_read
        self._direct = (scratch + os.sep, "/dev/", "/proc/")
        self._mirror = os.path.join(scratch, "mirror")
        self._removed: set[str] = set()
        self._untouched = True
        self._thread = threading.local()

    def is_busy(self) -> bool:
        return getattr(self._thread, "busy", False)

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """While this lasts, the replaced functions reach the real file system."""
        self._thread.busy = True
        try:
            yield
        finally:
            self._thread.busy = False

    def read(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return original(self._for_reading(path), *args, **kwargs)

    def open(self, original: Any, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if "opener" in kwargs:  # The opener is the caller's code, and goes through `os.open`.
            self._thread.busy = False
            return original(path, mode, *args, **kwargs)
        if set(mode) & set("wax+"):
            return original(self._for_writing(path, "w" not in mode), mode, *args, **kwargs)
        return original(self._for_reading(path), mode, *args, **kwargs)

    def open_descriptor(self, original: Any, path: Any, flags: int, *args: Any, **kw: Any) -> Any:
        if flags & WRITING_FLAGS:
            return original(self._for_writing(path, not flags & os.O_TRUNC), flags, *args, **kw)
        return original(self._for_reading(path), flags, *args, **kw)

    def mkdir(self, original: Any, path: Any, *_args: Any, **_kwargs: Any) -> None:
        if self._exists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        original(self._for_writing(path, keep_content=False))

    def scandir(self, original: Any, path: Any) -> Any:
        self._note(found := self._for_reading(path), os.sep)
        return original(found)

    def listdir(self, original: Any, path: Any) -> list[Any]:
        self._note(path, os.sep)
        real = _absolute(path)
        if self._untouched or real.startswith(self._direct) or isinstance(path, bytes):
            return list(original(path))
        names = dict.fromkeys(original(self._for_reading(path)))
        if os.path.isdir(self._mirror + real):
            names.update(dict.fromkeys(original(self._mirror + real)))
        return [name for name in names if self._exists(os.path.join(real, name))]

    def remove(self, original: Any, path: Any, **kwargs: Any) -> None:
        if _absolute(path).startswith(self._direct):
            original(path, **kwargs)
        else:
            os.lstat(self._for_reading(path))
            self._forget(path)

    def remove_tree(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        if _absolute(path).startswith(self._direct) or not self._exists(path):
            original(path if self._exists(path) else self._for_reading(path), *args, **kwargs)
        else:
            self._forget(path)

    def rename(self, original: Any, source: Any, target: Any, **_kwargs: Any) -> None:
        found = _absolute(self._for_reading(source))
        destination = self._for_writing(target, keep_content=False)
        if found.startswith(self._direct):
            original(found, destination)
        else:
            os.lstat(found)
            _copy(found, destination)
        if not _absolute(source).startswith(self._direct):
            self._forget(source)

    def link(self, _original: Any, source: Any, target: Any, *_args: Any, **_kwargs: Any) -> None:
        os.symlink(source, self._for_writing(target, keep_content=False))

    def _for_reading(self, path: Any) -> Any:
        self._note(path)
        found = self._in_mirror(path)
        if found is path and not os.path.lexists(path):
            # The script runs in its own folder, but may have been written for the project's root.
            from_root = os.path.join(self._root, os.path.relpath(_absolute(path)))
            if ".." not in from_root.split(os.sep):
                self._note(from_root)
                return self._in_mirror(from_root) if os.path.lexists(from_root) else path
        return found

    def _note(self, path: Any, ending: str = "") -> None:
        if not (real := _absolute(path)).startswith(self._direct):
            self._on_read(real + ending)

    def _in_mirror(self, path: Any) -> Any:
        if self._untouched or (real := _absolute(path)).startswith(self._direct):
            return path
        mirrored = self._mirror + real
        if self._was_removed(real):
            return mirrored
        try:
            is_folder = stat.S_ISDIR(os.lstat(mirrored).st_mode)
        except OSError:
            return path
        return path if is_folder and os.path.isdir(real) else mirrored

    def _for_writing(self, path: Any, keep_content: bool) -> Any:
        real = _absolute(path)
        if real.startswith(self._direct):
            return path
        if not self._exists(os.path.dirname(real)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        self._untouched = False
        mirrored = self._mirror + real
        os.makedirs(os.path.dirname(mirrored), exist_ok=True)
        if keep_content and self._for_reading(real) == real and os.path.exists(real):
            _copy(real, mirrored, folders=False)
        return mirrored

    def _forget(self, path: Any) -> None:
        real = _absolute(path)
        self._untouched = False
        self._removed.add(real)
        mirrored = self._mirror + real
        if os.path.isdir(mirrored) and not os.path.islink(mirrored):
            shutil.rmtree(mirrored)
        elif os.path.lexists(mirrored):
            os.unlink(mirrored)

    def _exists(self, path: Any) -> bool:
        return os.path.lexists(self._for_reading(path))

    def _was_removed(self, real: str) -> bool:
        return any(real == gone or real.startswith(gone + os.sep) for gone in self._removed)


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


def _copy(source: str, destination: str, folders: bool = True) -> None:
    if not os.path.isdir(source):
        shutil.copyfile(source, destination)
    elif folders:
        # Links, because the folder may hold a data set.
        shutil.copytree(source, destination, copy_function=os.symlink, dirs_exist_ok=True)
    else:
        os.makedirs(destination, exist_ok=True)
