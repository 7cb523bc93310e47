"""Keep what a child has recorded when it crashes, ends itself, or is about to be killed."""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from ...shared.record import Job
from .limits import ASK_TO_STOP, FORCE_TO_STOP, past_limit

_CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)
_NativeHandler = ctypes.CFUNCTYPE(None, ctypes.c_int)


class Rescue:
    def __init__(
        self, job: Job, deadline: float, stop: Callable[[str, str, FrameType | None], NoReturn]
    ) -> None:
        """`stop` is given a cause, its kind and a frame. It leaves the script nothing to catch."""
        self._job, self._deadline, self._stop = job, deadline, stop
        self._exit, self._is_armed = os._exit, False
        self._handler = _NativeHandler(self._in_native_code)

    def arm(self) -> None:
        self._is_armed = True
        signal.signal(ASK_TO_STOP, lambda _, frame: self._is_armed and self._at_limit(frame))
        # Python runs its own handlers between instructions, and these never get to another one.
        for number in (FORCE_TO_STOP, *_CRASHES):
            ctypes.CDLL(None).signal(number, self._handler)
        os._exit = self._exit_abruptly

    def disarm(self) -> None:
        """From here on the outcome is being written, and a crash loses it."""
        self._is_armed, os._exit = False, self._exit
        libc = ctypes.CDLL(None)
        for number in (ASK_TO_STOP, FORCE_TO_STOP, *_CRASHES):
            action = signal.SIG_DFL if number in _CRASHES else signal.SIG_IGN
            libc.signal(number, ctypes.c_void_p(action))

    def _at_limit(self, frame: FrameType | None) -> NoReturn:
        self.disarm()
        self._stop(*past_limit(self._job, time.monotonic() > self._deadline), frame)

    def _in_native_code(self, number: int) -> None:
        """Unsafe in a signal handler, but the process is lost anyway, and killed if it hangs."""
        gc.disable()
        main = sys._current_frames().get(threading.main_thread().ident or 0)
        frame = sys._getframe().f_back or main
        if number == FORCE_TO_STOP:
            self._at_limit(frame)
        self.disarm()
        self._stop(f"the interpreter crashed ({signal.strsignal(number)})", "crash", frame)

    def _exit_abruptly(self, status: int) -> NoReturn:
        self.disarm()
        cause = f"it ended the interpreter abruptly, with status {status}"
        self._stop(cause, "crash", sys._getframe(1))
