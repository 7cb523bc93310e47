"""Spare a dry run the script's pauses, and notice one that only waits."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

from . import patches

LONGEST_PAUSE = 0.001
# A script that asks for this many pauses, and this many seconds, is waiting for the world.
MOST_PAUSES = MOST_SECONDS = 1000


def shorten(give_up: Callable[[str, FrameType], object]) -> None:
    sleep, pauses, asked_for = time.sleep, 0, 0.0

    def briefly(seconds: float) -> None:
        nonlocal pauses, asked_for
        if threading.active_count() > 1:  # Another thread may need the time.
            return sleep(seconds)
        pauses, asked_for = pauses + 1, asked_for + seconds
        if pauses > MOST_PAUSES and asked_for > MOST_SECONDS:
            give_up("it waits in a loop for something that a dry run lacks", sys._getframe(1))
        return sleep(min(seconds, LONGEST_PAUSE))

    patches.assign(time, "sleep", briefly)
