"""Note when Python waits for the device, and which stretches of the run it times."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from ...shared.record import BlockedFunction, ClockReading, Interval, Wait
from .. import internals, run_state
from ..arrays.shape_only import ShapeOnlyArray
from ..patches import Function

if TYPE_CHECKING:
    from ..recording.recorder import Recorder

MOST_READINGS_KEPT = 4096
_WALL_CLOCKS = frozenset(
    id(getattr(time, name + unit))
    for name in ("time", "perf_counter", "monotonic")
    for unit in ("", "_ns")
)


def is_clock(function: Any) -> bool:
    if id(function) in _WALL_CLOCKS:
        return True
    is_builtin = type(function) is type(time.time)
    return is_builtin and function.__qualname__ in ("datetime.now", "datetime.utcnow")


class Timing:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # Each holds the clock's value, so that its id is never given to another.
        self._readings: dict[int, tuple[ClockReading, Any]] = {}
        self._minuend: ClockReading | None = None
        self._intervals: set[tuple[ClockReading, ClockReading]] = set()

    def wait(self, variable: int | None, fetches: bool) -> None:
        self._recorder.observations.append(Wait(*sighting(self._recorder), variable, fetches))

    def hand_over(self, *values: Any, depth: int = 4) -> None:
        """Code that the dry run leaves out is given these, and may well wait for them."""
        for value in values if depth else ():
            if isinstance(value, dict | list | tuple):
                items = list(value.values() if isinstance(value, dict) else value[-8:])
                self.hand_over(*items, depth=depth - 1)
            elif isinstance(value, ShapeOnlyArray):
                self.wait(value.jaxlint_variable, fetches=False)

    def watched(self, function: Any) -> Any:
        if not is_clock(function) or internals.is_tracing():
            return function

        def read(*args: Any, **kwargs: Any) -> Any:
            value = run_state.current.guesses.unknown(function(*args, **kwargs))
            self._readings[id(value)] = (self.reading(), value)
            if len(self._readings) > MOST_READINGS_KEPT:
                self._readings.pop(next(iter(self._readings)), None)
            return value

        return read

    def reading(self) -> ClockReading:
        recorder = self._recorder
        return ClockReading(recorder.here(), len(recorder.events), len(recorder.observations))

    def interval(self, start: ClockReading, stop: ClockReading) -> None:
        has_news = start.event < stop.event or start.observation < stop.observation
        if has_news and (start, stop) not in self._intervals:
            self._intervals.add((start, stop))
            self._recorder.observations.append(Interval(*sighting(self._recorder), start, stop))

    # Instrumented code passes the two sides of a subtraction through these.

    def minuend(self, value: Any) -> Any:
        known = self._readings.get(id(value))
        self._minuend = known[0] if known else None
        return value

    def subtrahend(self, value: Any) -> Any:
        stop = self._minuend
        if stop and (known := self._readings.get(id(value))):
            self.interval(known[0], stop)
        return value


def sighting(recorder: Recorder) -> tuple[int, int, int]:
    """The fields that every `Sighting` starts with, for one that happens now."""
    return len(recorder.events), recorder.here(), len(recorder.entries) - 1


def block_until_ready(block: Function) -> Function:
    def watched(x: Any) -> Any:
        if callable(x) and not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(x)):
            recorder = run_state.current.recorder
            name = getattr(x, "__name__", None)
            if isinstance(name, str) or isinstance(x, functools.partial):
                recorder.observations.append(BlockedFunction(*sighting(recorder), str(name)))
        return block(x)

    return watched


def waits_for_everything(function: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        run_state.current.observers.timing.wait(None, fetches=False)
        return function(*args, **kwargs)

    return watched


def timed_repeatedly(_original: Function) -> Function:
    """`timeit.Timer.timeit`, with its loop cut like any other."""

    def watched(timer: Any, number: int = 1_000_000) -> Any:
        timing, loops = run_state.current.observers.timing, run_state.current.loops
        readings: list[ClockReading] = []
        ran: list[None] = []

        def clock() -> Any:
            readings.append(timing.reading())
            return timer.timer()

        def counted(items: Any) -> Any:
            for item in items:
                ran.append(None)
                yield item

        inner: Callable[..., Any] = timer.inner
        seconds = inner(counted(loops.over(range(number))), clock)
        if is_clock(timer.timer):
            timing.interval(readings[0], readings[-1])
        return seconds * number / len(ran) if len(ran) < number else seconds

    return watched
