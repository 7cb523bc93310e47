"""Tell the project's own files from libraries, and turn call stacks into sites."""

from __future__ import annotations

import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any

from ..shared.places import INSTALL_FOLDERS, JAXLINT_FOLDER, STANDARD_LIBRARY, is_installed
from ..shared.record import Frame, Site
from . import internals


class Project:
    def __init__(self, root: str, other_files: Iterable[str] = ()) -> None:
        self.root = root
        self._owns = dict.fromkeys(other_files, True)
        self._boundary: CodeType | None = None

    def ignore_frames_beyond(self, function: Callable[..., Any]) -> None:
        """Whoever asked for a function to be checked is no part of its stack."""
        self._boundary = function.__code__

    def owns(self, filename: str) -> bool:
        known = self._owns.get(filename)
        if known is None:
            inside = filename.removeprefix(self.root.rstrip(os.sep) + os.sep)
            known = self._owns[filename] = (
                inside != filename
                and not is_installed(inside)
                and not filename.startswith(
                    (JAXLINT_FOLDER, STANDARD_LIBRARY, internals.JAX_FOLDER)
                )
            )
        return known

    def site(self, stack: Iterable[tuple[CodeType, int]]) -> Site:
        frames: list[Frame] = []
        libraries: dict[str, None] = {}
        for code, offset in stack:
            if code is self._boundary:
                break
            if self.owns(code.co_filename):
                frames.append(locate(code, offset))
            elif not frames and (library := _library_of(code)):
                libraries[library] = None
        return Site(tuple(frames), tuple(libraries))

    def frames(self, innermost: FrameType | None) -> list[FrameType]:
        return [frame for frame in live_frames(innermost) if self.owns(frame.f_code.co_filename)]


def live_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def outside_caller() -> FrameType:
    """The innermost frame that is not the worker's."""
    frames = live_frames(sys._getframe(1))
    outside = (f for f in frames if not f.f_code.co_filename.startswith(JAXLINT_FOLDER))
    return next(outside, sys._getframe(1))


def position(frame: FrameType) -> Frame:
    return locate(frame.f_code, frame.f_lasti)


def locate(code: CodeType, offset: int) -> Frame:
    # Code objects from two files compare equal if their text is the same.
    return _locate(code.co_filename, code, offset)


@functools.cache
def _locate(path: str, code: CodeType, offset: int) -> Frame:
    if hasattr(code, "co_positions"):
        found = next(itertools.islice(code.co_positions(), max(offset, 0) // 2, None))
    else:
        found = (next((n for _, end, n in code.co_lines() if offset < end), None), None, 0, 0)
    line = found[0] or code.co_firstlineno
    return Frame(path, line, found[2] or 0, found[1] or line, found[3] or 0, code.co_name)


def _library_of(code: CodeType) -> str | None:
    return "jax.test_util" if internals.is_jax_test_utility(code) else _package(code.co_filename)


@functools.cache
def _package(filename: str) -> str | None:
    if filename.startswith((JAXLINT_FOLDER, internals.JAX_FOLDER)):
        return None
    parts = filename.split(os.sep)
    for folder, package in itertools.pairwise(parts):
        if folder in INSTALL_FOLDERS:
            return package.removesuffix(".py")
    return None
