"""Compile what a dry run dispatches, on abstract inputs, and note the compiler's figures."""

from __future__ import annotations

import contextlib
import gc
import os
import time
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import jax

from ..record import Compiled, Equation, Frame
from . import internals, patches, run_state
from .internals import compiling
from .lifetimes import LifetimeWatcher
from .recorder import Recorder, array_type
from .run_state import Dispatch

# JAX compiles each eager operation too. Only the largest have temporaries that matter.
MOST_EAGER_OPERATIONS = 24
SMALLEST_EAGER_OPERATION = 1 << 20
MOST_COMPILERS = 4
SECONDS_TO_FINISH = 2.0


@contextlib.contextmanager
def measured(focus: tuple[Frame, ...] | None, time_limit: float) -> Iterator[None]:
    state = run_state.current
    lifetimes = LifetimeWatcher(state.recorder)
    programs = _Programs(state.recorder, focus, time.monotonic() + time_limit - SECONDS_TO_FINISH)
    add_target = state.recorder.add_target

    def add_and_notice(jaxpr: Any) -> None:
        add_target(jaxpr)
        programs.notice_target(jaxpr)

    # The compiler decides where results go, so it comes first.
    listeners = [programs.notice, lifetimes.notice]
    state.listeners += listeners
    gc.set_threshold(2000, 10, 10)  # Python's own pace, which decides when cycles are freed.
    with patches.undone_afterwards():
        patches.assign(state.recorder, "add_target", add_and_notice)
        yield
    state.listeners[:] = [listener for listener in state.listeners if listener not in listeners]
    lifetimes.stop()
    programs.compile_the_rest()


@dataclass(eq=False)
class _Program:
    primitive: Any
    types: Sequence[Any]
    params: dict[str, Any]
    is_users: bool
    # Its arguments and results, and the largest value in between.
    nbytes: int
    mesh: Any
    events: list[Equation] = field(default_factory=list)
    compiling: Future[Any] | None = None


class _Programs:
    def __init__(
        self, recorder: Recorder, focus: tuple[Frame, ...] | None, deadline: float
    ) -> None:
        self._recorder, self._focus, self._deadline = recorder, focus, deadline
        self._programs: dict[Hashable, _Program] = {}
        self._compilers = ThreadPoolExecutor(min(MOST_COMPILERS, os.cpu_count() or 1))

    def notice(self, dispatch: Dispatch) -> None:
        event, params = dispatch.event, dispatch.params
        is_jit = event.primitive == "jit"
        is_users = is_jit and not self._recorder.bodies[event.bodies[0]].defined_by_jax
        if not all(hasattr(internals.typeof(x), "sharding") for x in dispatch.results):
            return
        try:
            types = tuple(map(compiling.abstract, dispatch.args))
        except (AttributeError, TypeError, ValueError):  # Such as a token, which is no array.
            return
        key = (
            event.primitive,
            event.bodies or event.site,
            types,
            *map(array_type, dispatch.results),
        )
        if key not in self._programs:
            jaxprs = internals.sub_jaxprs(dispatch.primitive, params)
            nbytes = sum(array_type(x).nbytes for x in (*types, *dispatch.results))
            nbytes += max(map(_largest_value, jaxprs), default=0)
            mesh = internals.concrete_mesh()
            self._programs[key] = _Program(
                dispatch.primitive, types, params, is_users, nbytes, mesh
            )
        program = self._programs[key]
        if self._is_in_focus(event):
            program.events.append(event)
        if _is_sharded(program) and (is_users or program.nbytes >= SMALLEST_EAGER_OPERATION):
            with contextlib.suppress(Exception):  # The failure is reported with the program.
                placements = self._compiled(program).output_shardings
                for result, placement in zip(dispatch.results, placements, strict=True):
                    result.placement = placement

    def notice_target(self, jaxpr: Any) -> None:
        event = self._recorder.events[-1]
        if not self._focus:
            types = [
                jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type)
                for a in jaxpr.in_avals
            ]
            primitive, params = compiling.as_dispatch(jaxpr)
            program = _Program(primitive, types, params, True, _largest_value(jaxpr), None, [event])
            self._programs[id(event)] = program

    def compile_the_rest(self) -> None:
        positions = {id(event): index for index, event in enumerate(self._recorder.events)}
        kept = [p for p in self._programs.values() if any(id(e) in positions for e in p.events)]
        kept.sort(key=lambda program: -program.nbytes)
        eager = [p for p in kept if not p.is_users and p.nbytes >= SMALLEST_EAGER_OPERATION]
        wanted = [p for p in kept if p.is_users] + eager[:MOST_EAGER_OPERATIONS]
        for program in wanted:
            self._start(program)
        for program in wanted:
            events = [positions[id(event)] for event in program.events if id(event) in positions]
            self._recorder.observations.append(self._account(program, events))
        self._compilers.shutdown(wait=False, cancel_futures=True)

    def _is_in_focus(self, event: Equation) -> bool:
        stack, focus = self._recorder.frames_at(event.site), self._focus
        return focus is None or (bool(focus) and stack[-len(focus) :] == focus)

    def _start(self, program: _Program) -> Future[Any]:
        if program.compiling is None:
            try:
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                with compiling.in_mesh(program.mesh):
                    lowered = compiling.lower(program.primitive, program.types, program.params)
                program.compiling = self._compilers.submit(compiling.compile_lowered, lowered)
            except Exception as error:
                program.compiling = Future()
                program.compiling.set_exception(error)
        return program.compiling

    def _compiled(self, program: _Program) -> Any:
        return self._start(program).result(max(0, self._deadline - time.monotonic()))

    def _account(self, program: _Program, events: list[int]) -> Compiled:
        account = Compiled(events[0], events)
        if program.primitive.name == "jit":
            account.argument_names = internals.input_names(program.params["jaxpr"])
        try:
            _read_figures(self._compiled(program), program.types, account)
        except Exception as error:
            is_late = type(error).__name__ == "TimeoutError"  # Two classes, before Python 3.11.
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            account.failure = "it was not compiled within the time-limit" if is_late else reason
        return account


def _read_figures(compiled: Any, types: Sequence[Any], account: Compiled) -> None:
    def shards(arrays: Sequence[Any], placements: Sequence[Any]) -> tuple[tuple[int, ...], ...]:
        pairs = zip(arrays, placements, strict=False)
        return tuple(tuple(p.shard_shape(array.shape) if p else array.shape) for array, p in pairs)

    analysis = compiled.memory_analysis()
    inputs, outputs = compiled.input_shardings[0], compiled.output_shardings
    account.backend = jax.default_backend()
    account.devices = max((p.num_devices for p in (*inputs, *outputs) if p), default=1)
    account.argument_shards = shards(types, inputs)
    account.result_shards = shards(compiled.out_info, outputs)
    # XLA's own count would include the constants.
    account.arguments = sum(
        array_type(jax.ShapeDtypeStruct(shape, kind.dtype)).nbytes
        for shape, kind in zip(account.argument_shards, types, strict=True)
    )
    account.results = analysis.output_size_in_bytes
    account.reused = analysis.alias_size_in_bytes
    account.temporaries = analysis.temp_size_in_bytes


def _is_sharded(program: _Program) -> bool:
    if program.primitive.name == "device_put" or jax.device_count() == 1:
        return False
    return program.is_users or program.mesh is not None or any(t.sharding for t in program.types)


def _largest_value(closed: Any) -> int:
    largest = 0
    for eqn in internals.open_jaxpr(closed)[0].eqns:
        inner = map(_largest_value, internals.sub_jaxprs(eqn.primitive, eqn.params))
        largest = max([largest, *inner, *(array_type(v.aval).nbytes for v in eqn.outvars)])
    return largest
