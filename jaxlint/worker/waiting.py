"""Spare a dry run the script's pauses, and its waits for what will never come."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

from . import patches, run_state
from .patches import Function

LONGEST_PAUSE = 0.001
# A script that asks for this many pauses, and this many seconds, is waiting for the world.
MOST_PAUSES = MOST_SECONDS = 1000
IDLE_SECONDS = 0.1


def shorten(give_up: Callable[[str, FrameType], object]) -> None:
    patches.wrap(time, "sleep", lambda sleep: _sleep(sleep, give_up))
    patches.wrap(threading.Thread, "join", _join)


def _sleep(sleep: Function, give_up: Callable[[str, FrameType], object]) -> Function:
    pauses, asked_for = 0, 0.0

    def briefly(seconds: float) -> object:
        nonlocal pauses, asked_for
        if threading.active_count() > 1:  # Another thread may need the time.
            return sleep(seconds)
        pauses, asked_for = pauses + 1, asked_for + seconds
        if pauses > MOST_PAUSES and asked_for > MOST_SECONDS:
            give_up("it waits in a loop for something that a dry run lacks", sys._getframe(1))
        return sleep(min(seconds, LONGEST_PAUSE))

    return briefly


def _join(join: Function) -> Function:
    """A thread may be waiting on a queue for the turns that a cut loop skipped."""

    def unless_stranded(thread: threading.Thread, timeout: float | None = None) -> None:
        if timeout is not None or not run_state.current.loops.cuts:
            join(thread, timeout)
            return
        while True:
            started = time.process_time()
            join(thread, IDLE_SECONDS)
            is_idle = time.process_time() - started < IDLE_SECONDS / 20
            if not thread.is_alive() or (is_idle and _waits_for_another(thread)):
                return

    return unless_stranded


def _waits_for_another(thread: threading.Thread) -> bool:
    """Queues, events, semaphores and futures all wait on a condition."""
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and frame.f_code is threading.Condition.wait.__code__
