"""Observe what Python does around the programs: waits, clocks, compilations, side effects."""

from __future__ import annotations

import contextlib
import timeit
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax

from ...shared.record import AheadOfTime
from .. import patches, run_state
from ..internals import staging
from ..script import tracing
from . import timing, tracer_errors
from .compilations import Compilations
from .donations import Donations
from .side_effects import SideEffects

if TYPE_CHECKING:
    from ..recording.recorder import Recorder
    from ..script.loops import Loops


class Observers:
    def __init__(self, recorder: Recorder, loops: Loops, may_hold_arrays: bool) -> None:
        self.timing = timing.Timing(recorder)
        self.compilations = Compilations(recorder, loops)
        self.donations = Donations(recorder)
        self.side_effects = SideEffects(recorder, enabled=may_hold_arrays)
        self.tracer_errors = tracer_errors.TracerErrors(recorder)
        self._recorder, self._is_ahead_of_time = recorder, False

    @contextlib.contextmanager
    def ahead_of_time(self) -> Iterator[None]:
        """What is dispatched meanwhile is only being compiled."""
        self._is_ahead_of_time = True
        try:
            yield
        finally:
            self._is_ahead_of_time = False

    def dispatched(self, dispatch: run_state.Dispatch) -> None:
        if self._is_ahead_of_time:
            self._recorder.observations.append(AheadOfTime(len(self._recorder.events) - 1))
            self.compilations.compiled.add(dispatch.event.bodies)
        elif dispatch.event.bodies:
            self.compilations.dispatched(dispatch)
            self.side_effects.dispatched(dispatch)

    def called(self, function: Any, has_arguments: bool) -> Any:
        """Instrumented code passes through here what may be a clock or a random generator."""
        self.side_effects.calling(function, has_arguments)
        return self.timing.watched(function)


def install() -> None:
    staging.wrap_jit_creation(lambda jit: run_state.current.observers.compilations.jitted(jit))
    staging.wrap_jit_lookup(_look_up)
    staging.wrap_tracer_errors(lambda *made: run_state.current.observers.tracer_errors.made(*made))
    patches.wrap(jax, "block_until_ready", timing.block_until_ready)
    patches.wrap(jax, "effects_barrier", timing.waits_for_everything)
    patches.wrap(jax, "live_arrays", timing.waits_for_everything)
    patches.wrap(timeit.Timer, "timeit", timing.timed_repeatedly)


def _look_up(function: Any, look_up: Callable[[], staging.JitCall]) -> None:
    observers = run_state.current.observers
    if getattr(function, "__module__", None) == tracing.__name__:
        observers.tracer_errors.has_traced_a_target = True
        look_up()
    else:
        observers.compilations.looked_up(observers.side_effects.around(look_up))
