"""Note the errors that project code catches, where that code could not be instrumented."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ...shared.record import Stop
from ..project import Project
from .setbacks import Setbacks


class _Handlers(Setbacks):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._latest: BaseException | None = None
        self.stops: list[list[Stop]] = []

    def entered(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        if not self._project.owns(frame.f_code.co_filename):
            return None
        frame.f_trace_lines = False
        return self._running

    def _running(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception":
            error = argument[1]
            # Of the frames that an error reaches, only the last has caught it.
            if error is self._latest:
                self.stops.pop()
            self._latest, before = error, error.__traceback__
            error.__traceback__ = argument[2]
            self._swallowed(error, frame)
            error.__traceback__ = before
            self.stops.append(self.take(None))
        return self._running


@contextlib.contextmanager
def watching_handlers(project: Project, passed_over: list[Stop]) -> Iterator[None]:
    handlers, outer = _Handlers(project), sys.gettrace()
    sys.settrace(handlers.entered)
    try:
        yield
    finally:
        sys.settrace(outer)
    passed_over += dict.fromkeys(stop for stops in handlers.stops for stop in stops)
