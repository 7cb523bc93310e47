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
import importlib.machinery
import io
import os
import pathlib
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ....shared.dependencies import TIMES, UNSEEN, WHITEOUT
from ....shared.places import STANDARD_LIBRARY, is_installed
from .listings import Entry, Listing

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
READERS = ("access", "chdir", "getxattr", "listxattr", "readlink", "statvfs")
METADATA_WRITERS = "chflags chmod chown lchflags lchmod lchown removexattr setxattr utime".split()


def install(scratch: str, root: str, on_read: Callable[[str], None]) -> Overlay:
    """`on_read` is told each input that is looked at, named as in `shared.dependencies`."""
    overlay = Overlay(scratch, root, on_read)
    replacements: list[tuple[Any, str, Callable[..., Any]]] = [
        (builtins, "open", overlay.open),
        (io, "open", overlay.open),
        (io, "open_code", overlay.read),
        (os, "open", overlay.open_descriptor),
        (os, "mkdir", overlay.mkdir),
        (os, "listdir", overlay.listdir),
        (os, "scandir", overlay.scandir),
        (shutil, "rmtree", overlay.remove_tree),
        *[(os, name, overlay.remove) for name in ("remove", "unlink", "rmdir")],
        *[(os, name, overlay.rename) for name in ("rename", "replace")],
        *[(os, name, overlay.link) for name in ("link", "symlink")],
        *[(os, name, overlay.status) for name in ("stat", "lstat")],
        *[(os, name, overlay.leave_as_is) for name in METADATA_WRITERS if hasattr(os, name)],
        *[(os, name, overlay.read) for name in READERS if hasattr(os, name)],
    ]
    for owner, name, replacement in replacements:
        redirected = _Redirected(overlay, getattr(owner, name), replacement)
        setattr(owner, name, redirected)
        native = getattr(redirected.original, "__wrapped__", redirected.original)
        # pathlib's globs keep their own references, in some versions of Python.
        for holder in (
            getattr(glob, "_StringGlobber", None),
            getattr(pathlib, "_NormalAccessor", None),
        ):
            if getattr(holder, name, None) is native:
                setattr(holder, name, redirected)
        for abilities in (os.supports_follow_symlinks, os.supports_dir_fd, os.supports_fd):
            if native in abilities:
                abilities.add(redirected)
    os.fstat = functools.partial(overlay.status_of_descriptor, os.fstat)
    if sources := sys.modules.get("numpy.lib._datasource"):  # `np.savetxt` opens files by this.
        sources._file_openers._file_openers[None] = builtins.open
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
        if not args and (keyword := next((k for k in ("file", "path") if k in kwargs), None)):
            args = (kwargs.pop(keyword),)
        if args in ((), (None,)) and self.original.__name__ in ("listdir", "scandir"):
            args = (os.curdir,)
        by_name = args and isinstance(args[0], str | bytes | os.PathLike)
        if not by_name or self.overlay.is_busy():
            return self.original(*args, **kwargs)
        if any(k.endswith("dir_fd") and v for k, v in kwargs.items()):
            self.overlay.on_read(UNSEEN)
            return self.original(*args, **kwargs)
        with self.overlay.busy():
            return self.replacement(self.original, *args, **kwargs)


class Overlay:
    """Each public method takes the function that it replaces, then that function's arguments."""

    def __init__(self, scratch: str, root: str, on_read: Callable[[str], None]) -> None:
        self._root, self.on_read = root, on_read
        self._direct = (scratch + os.sep, "/dev/", "/proc/")
        self._mirror = os.path.join(scratch, "mirror")
        self._removed: set[str] = set()
        self._untouched = True
        self._opened: dict[int, str] = {}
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

    def leave_as_is(self, _original: Any, path: Any, *_args: Any, **_kwargs: Any) -> None:
        os.lstat(self._for_reading(path))

    def status(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        found = self._for_reading(path)
        if _may_use_times(sys._getframe(2)):
            self.on_read(TIMES + _absolute(found))
        return original(found, *args, **kwargs)

    def status_of_descriptor(self, original: Any, fd: int) -> Any:
        if fd in self._opened and _may_use_times(sys._getframe(1)):
            with self.busy():
                self.on_read(TIMES + self._opened[fd])
        return original(fd)

    def open(self, original: Any, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if "opener" in kwargs:  # The opener is the caller's code, and goes through `os.open`.
            self._thread.busy = False
            return original(path, mode, *args, **kwargs)
        if set(mode) & set("wax+"):
            return original(self._for_writing(path, "w" not in mode), mode, *args, **kwargs)
        file = original(found := self._for_reading(path), mode, *args, **kwargs)
        self._opened[file.fileno()] = _absolute(found)
        return file

    def open_descriptor(self, original: Any, path: Any, flags: int, *args: Any, **kw: Any) -> Any:
        if flags & WRITING_FLAGS:
            return original(self._for_writing(path, not flags & os.O_TRUNC), flags, *args, **kw)
        descriptor = original(found := self._for_reading(path), flags, *args, **kw)
        self._opened[descriptor] = _absolute(found)
        return descriptor

    def mkdir(self, original: Any, path: Any, *_args: Any, **_kwargs: Any) -> None:
        if self._exists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        original(self._for_writing(path, keep_content=False))

    def scandir(self, original: Any, path: Any) -> Listing:
        return Listing(Entry(path, entry) for entry in self._entries(original, path))

    def listdir(self, original: Any, path: Any) -> list[Any]:
        if sys._getframe(2).f_globals.get("__name__") == "importlib.metadata":
            return list(original(path))  # It looks for packages, which a new file does not change.
        self._note(found := self._for_reading(path), os.sep)
        if self._untouched:
            return list(original(found))
        return [entry.name for entry in self._entries(os.scandir, path)]

    def _entries(self, scandir: Any, path: Any) -> list[os.DirEntry[Any]]:
        self._note(found := self._for_reading(path), os.sep)
        entries = {entry.name: entry for entry in scandir(found)}
        real = _absolute(found).removeprefix(self._mirror)
        if self._untouched or real.startswith(self._direct) or isinstance(path, bytes):
            return list(entries.values())
        kept = {n: e for n, e in entries.items() if not self._was_removed(os.path.join(real, n))}
        if os.path.isdir(self._mirror + real):
            kept.update((entry.name, entry) for entry in scandir(self._mirror + real))
        return list(kept.values())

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
            _move(original, found, destination)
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
        self.on_read(_absolute(path) + ending)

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
        folder, name = os.path.split(real)
        if name.startswith(WHITEOUT):
            os.makedirs(self._mirror + folder, exist_ok=True)
            self._forget(os.path.join(folder, name.removeprefix(WHITEOUT)))
            return os.devnull
        if not self._exists(folder):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        self._touch(real)
        mirrored = self._mirror + real
        os.makedirs(os.path.dirname(mirrored), exist_ok=True)
        if keep_content and self._for_reading(real) == real and os.path.exists(real):
            _copy(real, mirrored, folders=False)
        return mirrored

    def _forget(self, path: Any) -> None:
        real = _absolute(path)
        self._touch(real)
        self._removed.add(real)
        mirrored = self._mirror + real
        if os.path.isdir(mirrored) and not os.path.islink(mirrored):
            shutil.rmtree(mirrored)
        elif os.path.lexists(mirrored):
            os.unlink(mirrored)

    def _touch(self, real: str) -> None:
        self._untouched = False
        if real.endswith(".py"):
            _import_through_overlay()
        # A finder would otherwise trust its listing for as long as the real folder is unchanged.
        for finder in sys.path_importer_cache.values():
            if isinstance(finder, importlib.machinery.FileFinder) and real.startswith(finder.path):
                finder.invalidate_caches()

    def _exists(self, path: Any) -> bool:
        return os.path.lexists(self._for_reading(path))

    def _was_removed(self, real: str) -> bool:
        return any(real == gone or real.startswith(gone + os.sep) for gone in self._removed)


@functools.cache
def _import_through_overlay() -> None:
    """importlib goes round the overlay, which is quicker and right until a module is written."""
    machinery = sys.modules["importlib._bootstrap_external"]
    vars(machinery)["_os"] = os

    def get_data(_loader: object, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    machinery.FileLoader.get_data = get_data


def _may_use_times(frame: FrameType | None) -> bool:
    """The standard library mostly asks only what kind of thing is at a path."""
    while frame and frame.f_code.co_filename.startswith((STANDARD_LIBRARY, "<frozen")):
        if is_installed(frame.f_code.co_filename):
            break
        if frame.f_code.co_name not in ("stat", "lstat"):
            return frame.f_code.co_name in ("getatime", "getctime", "getmtime")
        frame = frame.f_back
    return True


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


def _move(rename: Any, source: str, destination: str) -> None:
    try:
        rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:  # Landlock's first version lets nothing change its folder.
            raise
        if os.path.isdir(source) and os.path.isdir(destination):
            os.rmdir(destination)
        shutil.move(source, destination)


def _copy(source: str, destination: str, folders: bool = True) -> None:
    if not os.path.isdir(source):
        shutil.copyfile(source, destination)
    elif folders:
        # Links, because the folder may hold a data set.
        shutil.copytree(source, destination, copy_function=os.symlink, dirs_exist_ok=True)
    else:
        os.makedirs(destination, exist_ok=True)
