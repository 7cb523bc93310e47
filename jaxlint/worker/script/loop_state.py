"""Give a loop's counters and lists what its skipped iterations would have added to them."""

from __future__ import annotations

import collections
import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .. import run_state
from ..project import live_frames
from . import variables
from .variables import Place

MOST_ITEMS_PADDED = 1024
MOST_COUNTERS = 32
MOST_CONTAINERS = 256
_SEQUENCES = (list, collections.deque)


@dataclass
class _Counter:
    place: Place
    # Its values between the latest iterations, and the last of those that added to it.
    values: collections.deque[Any]
    added_at: int


@dataclass
class _Filled:
    # The latest two iterations that added to a container, each with its length beforehand.
    additions: collections.deque[tuple[int, int]]
    # Held only once it has outlasted an iteration, so that a passing one is freed as usual.
    container: Any = None


class LoopState:
    def __init__(self, frame: FrameType, lists: Sequence[str]) -> None:
        """`lists` are the expressions that the loop's own code appends to."""
        self.frame: FrameType | None = frame
        found = (variables.evaluate(frame, expression) for expression in lists)
        self._filled = {
            id(items): _Filled(collections.deque(maxlen=2), items)
            for items in found
            if type(items) in _SEQUENCES
        }
        self._counters: dict[Any, _Counter] = {}
        self._iterations = 0

    @property
    def containers(self) -> list[Any]:
        return [f.container for f in self._filled.values() if f.container is not None]

    @property
    def is_rate_unknown(self) -> bool:
        """Whether some list has been added to just once."""
        return any(f.container is not None and len(f.additions) == 1 for f in self._filled.values())

    def add_container(self, container: Any, iteration: int) -> None:
        """Something is about to be added to it."""
        if (filled := self._filled.get(id(container))) is None:
            if len(self._filled) >= MOST_CONTAINERS:
                return
            filled = self._filled[id(container)] = _Filled(collections.deque(maxlen=2))
        if not filled.additions or filled.additions[-1][0] < iteration:
            if filled.additions and filled.additions[-1][1] < len(container):
                filled.container = container
            filled.additions.append((iteration, len(container)))

    def add_counter(self, place: Place) -> None:
        holder = place.holder
        # The variables of a function that the loop calls are gone by the end of the iteration.
        if isinstance(holder, FrameType) and holder not in live_frames(self.frame):
            return
        if counter := self._counters.get(place.identity):
            counter.added_at = self._iterations
        elif len(self._counters) < MOST_COUNTERS:
            values = collections.deque([place.get()], maxlen=3)
            self._counters[place.identity] = _Counter(place, values, self._iterations)

    def note_iteration(self) -> None:
        self._iterations += 1
        for counter in self._counters.values():
            counter.values.append(counter.place.get())

    def advance(self, start: int, iterations: int | None) -> None:
        """Skip some from `start` on. None stands for a number that is not known."""
        for filled in self._filled.values():
            if filled.container is not None and not _pad(filled, start, iterations):
                run_state.current.guesses.note_unknown_length(filled.container)
        for counter in self._counters.values():
            if all(type(value) in (int, float) for value in counter.values):
                value = self._advanced(counter, iterations)
                with contextlib.suppress(AttributeError, TypeError):  # It may be read-only.
                    counter.place.set(value)
                shift = value - counter.values[-1]
                counter.values = collections.deque((v + shift for v in counter.values), maxlen=3)

    def release(self) -> None:
        """The frame holds the loop, and so must not be held by it."""
        self.frame = None
        self._counters.clear()
        self._filled.clear()

    def _advanced(self, counter: _Counter, iterations: int | None) -> Any:
        *_, before, now = counter.values
        is_regular = counter.added_at == self._iterations - 1
        if now == before and is_regular:
            return now  # Each iteration starts it anew.
        step, earlier_step = now - before, before - counter.values[0]
        is_even = len(counter.values) < 3 or math.isclose(step, earlier_step)
        if is_regular and is_even and iterations is not None:
            return now + step * iterations
        return run_state.current.guesses.unknown(now)


def _pad(filled: _Filled, start: int, iterations: int | None) -> bool:
    """Repeat the latest addition as often as those iterations would. False if it cannot be."""
    items, additions = filled.container, filled.additions
    if not additions or len(items) <= additions[-1][1]:
        return True  # It has not grown.
    (before, _), (latest, length) = additions[0], additions[-1]
    if iterations is None or before == latest:
        return iterations == 0
    period = latest - before
    if start - latest > period:
        return True  # It has stopped growing.
    times = (start + iterations - 1 - latest) // period
    if type(items) not in _SEQUENCES or (len(items) - length) * times > MOST_ITEMS_PADDED:
        return times == 0
    added = list(items)[length:]
    items.extend(added * times)
    shifted = [(at + times * period, n + times * len(added)) for at, n in additions]
    filled.additions = collections.deque(shifted, maxlen=2)
    return True
