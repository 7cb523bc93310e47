"""Lower what a dry run dispatches, have it compiled, and note the compiler's figures."""

from __future__ import annotations

import contextlib
import gc
import itertools
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax

from ...shared.phrases import error_line
from ...shared.record import Compiled, Equation, Frame
from .. import accelerator, internals, patches, run_state
from ..arrays.placement import is_chosen_by_compiler
from ..internals import compiling
from ..recording.array_types import array_type
from ..recording.recorder import Recorder
from ..run_state import Dispatch
from .compiler_link import CompilerLink
from .lifetimes import LifetimeWatcher

# JAX compiles each eager operation too. Only the largest have temporaries that matter.
MOST_EAGER_OPERATIONS = 24
SMALLEST_EAGER_OPERATION = 1 << 20
# One of the user's programs that is this large is compiled while the script goes on.
SMALLEST_EARLY_PROGRAM = 1 << 28
SECONDS_TO_FINISH = 2.0


@contextlib.contextmanager
def measured(
    focus: tuple[Frame, ...] | None, time_limit: float, pipes: tuple[int, int]
) -> Iterator[None]:
    state = run_state.current
    lifetimes = LifetimeWatcher(state.recorder)
    programs = _Programs(
        state.recorder, focus, time.monotonic() + time_limit - SECONDS_TO_FINISH, pipes
    )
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
    # The positions of its jaxprs in the record, unless its equations have their tags already.
    bodies: Sequence[int] | None
    is_users: bool
    # Its arguments and results, and the largest value in between.
    nbytes: int
    mesh: Any
    events: list[Equation] = field(default_factory=list)
    # Once it has been sent to the compiler, or has failed to be.
    number: int | None = None
    failure: Exception | None = None
    lowered: Any = None
    placements: Sequence[Any] | None = None


class _Programs:
    def __init__(
        self,
        recorder: Recorder,
        focus: tuple[Frame, ...] | None,
        deadline: float,
        pipes: tuple[int, int],
    ) -> None:
        self._recorder, self._focus, self._deadline = recorder, focus, deadline
        self._programs: dict[Hashable, _Program] = {}
        self._outlines: dict[int, int] = {}
        self._compiler, self._numbers = CompilerLink(pipes, deadline), itertools.count()

    def notice(self, dispatch: Dispatch) -> None:
        event, params = dispatch.event, dispatch.params
        is_jit = event.primitive == "jit"
        is_users = is_jit and not self._recorder.bodies[event.bodies[0]].defined_by_jax
        if not all(hasattr(internals.typeof(x), "shape") for x in dispatch.results):
            return
        try:
            types = tuple(map(compiling.abstract, dispatch.args))
        except (AttributeError, TypeError, ValueError):  # Such as a token, which is no array.
            return
        jaxprs = internals.sub_jaxprs(dispatch.primitive, params)
        key = (
            event.primitive,
            id(event.params),
            tuple(map(self._outline, jaxprs, event.bodies)) or event.site,
            tuple(kind if kind.shape else kind.dtype for kind in types),
            frozenset(getattr(kind.sharding, "mesh", None) for kind in types) - {None},
            *map(array_type, dispatch.results),
        )
        if key not in self._programs:
            nbytes = sum(array_type(x).nbytes for x in (*types, *dispatch.results))
            nbytes += max(map(_largest_value, jaxprs), default=0)
            mesh = internals.concrete_mesh()
            self._programs[key] = _Program(
                dispatch.primitive, types, params, event.bodies, is_users, nbytes, mesh
            )
        program = self._programs[key]
        if self._is_in_focus(event):
            program.events.append(event)
            if is_users and program.nbytes >= SMALLEST_EARLY_PROGRAM:
                self._start(program)
        if _is_sharded(program) and (is_users or program.nbytes >= SMALLEST_EAGER_OPERATION):
            with contextlib.suppress(Exception):  # The failure is reported with the program.
                placements = self._placements(program)
                for result, placement in zip(dispatch.results, placements, strict=False):
                    result.placement = placement or result.placement

    def notice_target(self, jaxpr: Any) -> None:
        event = self._recorder.events[-1]
        if not self._focus:
            types = [
                jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type)
                for a in jaxpr.in_avals
            ]
            call = internals.jit_primitive(), {"jaxpr": jaxpr}
            named = compiling.tagged(*call, event.bodies, self._recorder.bodies)["jaxpr"]
            primitive, params = compiling.as_dispatch(named)
            nbytes = _largest_value(jaxpr)
            program = _Program(primitive, types, params, None, True, nbytes, None, [event])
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

    def _outline(self, closed: Any, number: int) -> int:
        """The same for traces that differ only in scalars, as a step's first two often do."""
        if number not in self._outlines:
            jaxpr, steps = internals.open_jaxpr(closed)[0], list[Hashable]()
            numbers: dict[int, int] = {}

            def arrays(atoms: Sequence[Any]) -> Hashable:
                large = (atom for atom in atoms if getattr(atom.aval, "shape", True))
                return tuple((numbers.setdefault(id(a), len(numbers)), a.aval) for a in large)

            steps += len(jaxpr.invars), arrays(jaxpr.invars), arrays(jaxpr.outvars)
            for eqn, seen in zip(jaxpr.eqns, self._recorder.bodies[number].equations, strict=True):
                if (used := arrays([*eqn.invars, *eqn.outvars])) or seen.bodies:
                    inner = internals.sub_jaxprs(eqn.primitive, eqn.params)
                    # Equal parameters are one object.
                    steps += (
                        seen.site,
                        id(seen.params),
                        used,
                        *map(self._outline, inner, seen.bodies),
                    )
            self._outlines[number] = hash(tuple(steps))
        return self._outlines[number]

    def _is_in_focus(self, event: Equation) -> bool:
        stack, focus = self._recorder.frames_at(event.site), self._focus
        return focus is None or (bool(focus) and stack[-len(focus) :] == focus)

    def _start(self, program: _Program) -> None:
        if program.number is not None:
            return
        program.number, params = next(self._numbers), program.params
        try:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            if program.bodies is not None:
                bodies = self._recorder.bodies
                params = compiling.tagged(program.primitive, params, program.bodies, bodies)
            with compiling.in_mesh(program.mesh):
                program.lowered = compiling.lower(program.primitive, program.types, params)
            options = accelerator.compiler_options(params.get("compiler_options_kvs", ()))
            versions = self._compiler.versions()
            request = compiling.as_request(program.lowered, program.number, options, versions)
            request.lists_buffers = program.is_users
            self._compiler.send(request)
        except Exception as error:
            program.failure = error.with_traceback(None)  # Its frames hold the script's arrays.

    def _placements(self, program: _Program) -> Sequence[Any]:
        if program.placements is None:
            program.placements = ()
            self._start(program)
            if program.number is not None and not program.failure:
                chosen = self._compiler.output_shardings(program.number)
                with compiling.in_mesh(program.mesh):
                    program.placements = compiling.placements(program.lowered, chosen)
        return program.placements

    def _account(self, program: _Program, events: list[int]) -> Compiled:
        assert program.number is not None
        try:
            if program.failure:
                raise program.failure
            account = self._compiler.account(program.number)
            _renumber(account, program)
        except TimeoutError:
            account = Compiled(0, failure="it was not compiled within the time-limit")
        except Exception as error:
            account = Compiled(0, failure=error_line(error))
        account.event, account.events = events[0], events
        if program.primitive.name == "jit":
            account.argument_names = internals.input_names(program.params["jaxpr"])
        return account


def _renumber(account: Compiled, program: _Program) -> None:
    """From the module's parameters and results to the program's. Constants are counted apart."""
    parameters, results = compiling.leading_parameters(program.lowered)
    arguments = range(parameters, parameters + len(program.types))
    account.buffers = [
        replace(
            buffer,
            argument=None if buffer.argument is None else buffer.argument - parameters,
            output=None if buffer.output is None else buffer.output - results,
        )
        for buffer in account.buffers
        if buffer.argument is None or buffer.argument in arguments
    ]
    account.arguments = sum(b.nbytes for b in account.buffers if b.argument is not None)
    if not program.is_users:
        account.steps = account.buffers = ()


def _is_sharded(program: _Program) -> bool:
    if not is_chosen_by_compiler(program.primitive) or jax.device_count() == 1:
        return False
    if program.mesh is not None and set(internals.axis_types(program.mesh)) == {"Explicit"}:
        return False  # The types say where each result goes.
    return program.is_users or program.mesh is not None or any(t.sharding for t in program.types)


def _largest_value(closed: Any) -> int:
    largest = 0
    for eqn in internals.open_jaxpr(closed)[0].eqns:
        inner = map(_largest_value, internals.sub_jaxprs(eqn.primitive, eqn.params))
        largest = max([largest, *inner, *(array_type(v.aval).nbytes for v in eqn.outvars)])
    return largest
