"""Spare a dry run the script's pauses, and its waits for what will never come."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

from .. import patches, run_state
from ..patches import Function

LONGEST_PAUSE = 0.001
# A script that asks for this many pauses, and this many seconds, is waiting for the world.
MOST_PAUSES = MOST_SECONDS = 1000
IDLE_SECONDS = 0.1
# How long the threads that outlive the script may sleep, and daemon threads may work.
SECONDS_FOR_THREADS = 3.0

_GiveUp = Callable[[str, str, FrameType], object]


def shorten(give_up: _GiveUp) -> None:
    patches.wrap(time, "sleep", lambda sleep: _sleep(sleep, give_up))
    patches.wrap(threading.Thread, "join", _join)


def for_threads() -> list[FrameType]:
    """Wait for the script's threads, as Python does at exit. Returns where the rest are."""
    project, patience = run_state.current.recorder.project, SECONDS_FOR_THREADS
    while True:
        frames = sys._current_frames()
        others = (t for t in threading.enumerate() if t is not threading.current_thread())
        running = {thread: frames[thread.ident] for thread in others if thread.ident in frames}
        working = [
            thread
            for thread, frame in running.items()
            if not _is_stranded(frame) and (project.frames(frame) or not thread.daemon)
        ]
        if not (running and patience > 0):
            return list(running.values())
        started = time.process_time()
        threading.Event().wait(IDLE_SECONDS if working else IDLE_SECONDS / 5)
        is_idle = time.process_time() - started < IDLE_SECONDS / 20
        # One that had just been handed work would have moved on by now.
        now = sys._current_frames()
        have_moved = any(now.get(thread.ident or 0) is not at for thread, at in running.items())
        if is_idle and not (working or have_moved):
            return list(running.values())
        if is_idle or all(thread.daemon for thread in working):
            patience -= IDLE_SECONDS


def _is_stranded(frame: FrameType) -> bool:
    """Whether a thread waits, with no time-out, for work or for word from another."""
    if frame.f_code is threading.Condition.wait.__code__:
        return frame.f_locals["timeout"] is None
    return frame.f_globals.get("__name__") == "concurrent.futures.thread"


def _sleep(sleep: Function, give_up: _GiveUp) -> Function:
    pauses, asked_for = 0, 0.0

    def briefly(seconds: float) -> object:
        nonlocal pauses, asked_for
        if threading.active_count() > 1:  # Another thread may need the time.
            return sleep(seconds)
        pauses, asked_for = pauses + 1, asked_for + seconds
        if pauses > MOST_PAUSES and asked_for > MOST_SECONDS:
            cause = "it waits in a loop for something that a dry run lacks"
            give_up(cause, "endless-wait", sys._getframe(1))
        return sleep(min(seconds, LONGEST_PAUSE))

    return briefly


def _join(join: Function) -> Function:
    """A thread may be waiting on a queue for the iterations that a cut loop skipped."""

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
