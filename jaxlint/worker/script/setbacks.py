"""Note where a script passes over its own code and goes on, or ends without an error.

Most of these are harmless. Which of them left JAX work is for the engine to tell from the source.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import glob
import linecache
import os
import pathlib
import shutil
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from ...shared import libraries, privacy
from ...shared.places import JAXLINT_FOLDER
from ...shared.record import Frame, Stop
from .. import patches, run_state
from ..patches import Function
from ..process.confinement import threads_for_processes
from ..project import Project
from ..standins import stubs
from . import stops
from .frameworks import Hook
from .tracebacks import Step, Traceback, steps_of, steps_to

MOST_FUNCTIONS = 20
_OPTIONAL = ("missing-package", "missing-variable", "other-version", "too-few-devices")
_LOOKS_FOR_FILES: Sequence[tuple[Any, str]] = (
    *((os.path, name) for name in ("exists", "isdir", "isfile")),
    *((pathlib.Path, name) for name in ("exists", "is_dir", "is_file", "glob", "rglob", "iterdir")),
    *((glob, name) for name in ("glob", "iglob")),
    *((os, name) for name in ("access", "listdir", "walk")),
    (shutil, "which"),
)


class Setbacks:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._noted: dict[Hashable, Stop | None] = {}
        self._absent: dict[Hashable, str] = {}
        # How often the script has found a file or a package not to be there.
        self.lacked = 0

    def install(self) -> None:
        patches.wrap(contextlib.suppress, "__exit__", self._suppressing)
        patches.wrap(concurrent.futures.Future, "set_exception", self._failing)
        patches.assign(threading, "excepthook", lambda args: self._died(args.exc_value))
        for owner, name in _LOOKS_FOR_FILES:
            patches.wrap(owner, name, self._looking)
        stubs.on_call = self._stub_called

    def hooks(self) -> list[Hook]:
        """For modules that few scripts import."""
        return [
            ("multiprocessing", "Pool", threads_for_processes.for_multiprocessing),
            ("multiprocessing.pool", "ApplyResult._set", self._settling),
        ]

    def note(self, stop: Stop) -> None:
        self._noted.setdefault((stop.at, stop.left, stop.how), stop)

    def take(self, ended_by: Stop | None) -> list[Stop]:
        """Those since the last time, but for the ones that then ended the entry."""
        # A file that the script has since made was never its input.
        made = {key for key, path in self._absent.items() if os.path.lexists(path)}
        noted = [stop for key, stop in self._noted.items() if stop and key not in made]
        self._noted, self._absent = {}, {}
        return [stop for stop in noted if not (ended_by and stop.at == ended_by.at)]

    def exited(self, traceback: Traceback) -> None:
        """With status 0, which is a way out only under a condition."""
        is_own = all(step.package == "_sitebuiltins" for step in traceback.in_libraries)
        if is_own and traceback.expression is not None:
            cause = "it exits before it has computed anything"
            stop = Stop(cause, traceback.at, "early-exit", stack=traceback.stack, how="exited")
            self.note(stop)

    def _stub_called(self, stub: str, given: list[Any], frame: FrameType, decorates: bool) -> None:
        is_missing, package = stubs.is_missing(stub), stub.partition(".")[0]
        self.lacked += is_missing or package in libraries.DATA_LIBRARIES
        if is_missing and (key := (frame.f_code, frame.f_lasti)) not in self._noted:
            stop = stops.here(
                f"it calls `{package}`, which is not installed", "missing-package", frame
            )
            self._noted[key] = replace(stop, subject="", how="called")
        for code, is_transformed in (found for value in given for found in _functions_in(value)):
            if self._project.owns(code.co_filename) and (code, "handed") not in self._noted:
                why = "is not installed" if is_missing else "a dry run replaces"
                cause = f"`{code.co_name}` is left for `{package}` to call, which {why}"
                stop = stops.here(
                    cause, "missing-package" if is_missing else "handed-to-stub", frame
                )
                self._noted[code, "handed"] = replace(
                    stop,
                    subject="",
                    left=Frame(code.co_filename, code.co_firstlineno, 0, code.co_firstlineno, 0),
                    how="decorated" if decorates else "handed",
                    while_tracing=is_transformed,
                )

    def gave_up(self) -> None:
        frame = sys._getframe(1)
        if (key := (frame.f_code, frame.f_lasti)) not in self._noted:
            stop = stops.here("it gives up before it has computed anything", "early-exit", frame)
            self._noted[key] = replace(stop, how="gave up", depth=1, while_tracing=False)

    def caught(self) -> None:
        self._swallowed(sys.exc_info()[1], sys._getframe(1))

    def _suppressing(self, leave: Function) -> Function:
        def watched(manager: Any, kind: Any, error: Any, traceback: Any) -> Any:
            is_suppressed, frame = leave(manager, kind, error, traceback), sys._getframe(1)
            if is_suppressed and self._project.owns(frame.f_code.co_filename):
                self._swallowed(error, frame)
            return is_suppressed

        return watched

    def _swallowed(self, error: BaseException | None, handler: FrameType) -> None:
        if not isinstance(error, Exception) or isinstance(error, StopIteration):
            return
        unwound = steps_of(error)
        key = (type(error), *((step.code, step.offset) for step in unwound))
        if key in self._noted:
            return
        self._noted[key] = None
        run_state.current.loops.note_caught(error)
        stop = stops.explain(Traceback(error, self._project, steps_to(handler.f_back)))
        depth = len(stop.stack) - len(self._own(steps_to(handler.f_back))) if stop else 0
        # A real run takes the same handler for an optional import, or an error that it expects.
        expected = (*stops.OF_THE_CODE, *_OPTIONAL, "tracer-misuse")
        if stop and not (stop.kind in expected and depth < 2):
            is_lost = stop.while_tracing and depth > 1
            cause = f"{stop.cause}, and the script catches the error"
            self._noted[key] = replace(
                stop, cause=cause, how="caught", depth=depth, while_tracing=is_lost
            )

    def _failing(self, set_exception: Function) -> Function:
        def watched(future: Any, error: Any) -> Any:
            self._died(error)
            return set_exception(future, error)

        return watched

    def _settling(self, settle: Function) -> Function:
        def watched(result: Any, number: int, outcome: tuple[bool, Any]) -> Any:
            has_succeeded, value = outcome
            self._died(None if has_succeeded else value)
            return settle(result, number, outcome)

        return watched

    def _died(self, error: BaseException | None) -> None:
        """An exception ended a thread or a task, and nobody may ever ask about it."""
        stop = stops.explain(Traceback(error, self._project)) if error else None
        if stop and stop.at:
            self.note(replace(stop, cause=f"in a thread, {stop.cause}"))

    def _looking(self, look: Function) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            found, frame = look(*args, **kwargs), sys._getframe(1)
            is_ours = frame.f_code.co_filename.startswith(JAXLINT_FOLDER)
            # `sources` makes the project's calls for it.
            if is_ours and frame.f_code.co_name in ("_record", "_replay") and frame.f_back:
                frame = frame.f_back
            if not (args and self._project.owns(frame.f_code.co_filename)):
                return found
            if isinstance(found, Iterator):
                first = next(found, None)
                found = _starting_with(first, found)
                if first is None:
                    self._looked_in_vain(args[:2], frame)
            elif not found:
                self._looked_in_vain(args[:1], frame)
            return found

        return watched

    def _looked_in_vain(self, parts: Sequence[Any], frame: FrameType) -> None:
        self.lacked += 1
        if (key := (frame.f_code, frame.f_lasti)) not in self._noted:
            path = os.sep.join(map(str, parts))
            public = privacy.words_of("".join(linecache.getlines(frame.f_code.co_filename)))
            cause = f"it finds nothing at {stops.shown_path(path, self._project, public)}"
            self._noted[key] = replace(stops.here(cause, "missing-data", frame), how="looked")
            if not os.path.lexists(path):
                self._absent[key] = os.path.abspath(path)

    def _own(self, steps: list[Step]) -> list[Step]:
        return [step for step in steps if self._project.owns(step.code.co_filename)]


def _functions_in(value: Any, depth: int = 4) -> Iterator[tuple[CodeType, bool]]:
    """The code that a library could run through an argument, and whether JAX transforms it."""
    kind = type(value)
    inner: Sequence[Any] = ()
    if kind is FunctionType:
        yield value.__code__, False
    if kind is MethodType:
        inner = [value.__func__]
    elif kind is functools.partial:
        inner = [value.func, *value.args, *value.keywords.values()]
    elif kind in (list, tuple):
        inner = value[:MOST_FUNCTIONS]
    elif any(base.__name__ == "StubBase" for base in kind.__mro__):
        inner = list(vars(kind).values())  # The library calls the methods of its subclass.
    elif callable(value) and not issubclass(kind, stubs.Stub):
        if (wrapped := getattr(value, "__dict__", {}).get("__wrapped__")) is not None:
            is_jitted = kind.__module__.startswith("jaxlib")
            yield from ((code, t or is_jitted) for code, t in _functions_in(wrapped, depth - 1))
        elif kind is not FunctionType:
            inner = [vars(kind).get("__call__")]
    for item in inner if depth > 0 else ():
        yield from _functions_in(item, depth - 1)


def _starting_with(first: Any, rest: Iterator[Any]) -> Iterator[Any]:
    if first is not None:
        yield first
        yield from rest
