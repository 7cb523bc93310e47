"""Note what project code does while it is traced, and so does once for all of a program's runs."""

from __future__ import annotations

import argparse
import collections
import functools
import inspect
import random
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import FrameType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...shared.record import Capture, EffectKind, Frame, Repetition, SideEffect
from .. import internals
from ..arrays import host_numpy
from ..internals import staging
from ..project import live_frames, position
from . import captures, outside, paths
from .paths import Path, Variable
from .skipped_iterations import assigned_on_some_iterations
from .snapshots import Snapshot, holds_tracer, sort_of
from .timing import is_clock, sighting

if TYPE_CHECKING:
    from ..recording.recorder import Recorder
    from ..run_state import Dispatch

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_CONSTRUCTORS = ("default_rng", "Random", "RandomState")
# These count instances in order to name them.
_INITIALISERS = ("__init__", "__new__", "__post_init__")
_PLAIN_HOLDERS = (
    *(dict, list, set, collections.deque, np.ndarray),
    *(argparse.Namespace, SimpleNamespace),
)


@dataclass
class _Read:
    variable: Variable
    at: Frame
    # How many functions the trace had entered before, and whether it starts from a parameter.
    order: int
    is_passed: bool
    snapshot: Snapshot | None = None

    @property
    def subject(self) -> str:
        return paths.spelling(self.variable.path[: len(list(self.variable.links()))])


@dataclass
class _Program:
    """What one trace of a jitted function did."""

    # The frame beyond which everything is outside the trace.
    boundary: FrameType | None
    # Each with a test of whether it still holds when the trace ends.
    candidates: list[tuple[SideEffect, Callable[[_Program], bool]]] = field(default_factory=list)
    effects: list[SideEffect] = field(default_factory=list)
    # The ways in which each holder and key has been changed.
    changes: collections.defaultdict[tuple[int, Any], set[str | int]] = field(
        default_factory=lambda: collections.defaultdict(set)
    )
    reads: dict[tuple[int, Path], _Read] = field(default_factory=dict)
    is_seeded: bool = False
    functions_entered: int = 0
    # Held, so that its id is never given to another.
    jaxpr: Any = None
    latest_run: tuple[int, int, int] | None = None


class _Thread(threading.local):
    program: _Program | None = None
    # The boundary that was last asked about, and the objects that lie beyond it.
    beyond: tuple[FrameType, dict[int, Any]] | None = None


class SideEffects:
    def __init__(self, recorder: Recorder, enabled: bool) -> None:
        self._recorder, self._enabled = recorder, enabled
        self._thread = _Thread()
        self._programs: dict[int, _Program] = {}
        self._looked_up: _Program | None = None
        # Instrumented functions say which they are by their position here.
        self.functions: list[tuple[str, Any]] = []
        self.files: set[str] = set()
        self.functions_run: set[int] = set()

    def around(self, look_up: Callable[[], staging.JitCall]) -> staging.JitCall:
        thread = self._thread
        if thread.program or not self._enabled:
            return look_up()
        program = thread.program = _Program(sys._getframe())
        try:
            call = look_up()
        finally:
            thread.program = thread.beyond = program.boundary = None
            program.effects = [effect for effect, lasts in program.candidates if lasts(program)]
            program.candidates.clear()
            thread.beyond = None
            self._recorder.observations += program.effects
        self._note_captures(program, call)
        # What the trace itself has changed is not stale.
        for read in program.reads.values():
            read.snapshot = Snapshot(read.variable.value())
        program.reads = {
            k: r for k, r in program.reads.items() if r.snapshot and r.snapshot.has_data
        }
        if program.effects or program.reads:
            program.jaxpr = call.jaxpr
            self._programs[id(call.jaxpr)] = program
        self._looked_up = self._programs.get(id(call.jaxpr))
        return call

    def _note_captures(self, program: _Program, call: staging.JitCall) -> None:
        # A parameter's arrays were captured further out, unless it is the jitted method's `self`.
        is_bound = isinstance(call.function, functools.partial)
        reads = (r for r in program.reads.values() if not (r.is_passed and (r.order or is_bound)))
        found = [(read, captures.arrays_in(read.variable.value())) for read in reads]
        for read, held in sorted(found, key=lambda f: (f[0].order, sum(map(len, f[1])))):
            if any(held):
                capture = Capture(*sighting(self._recorder), read.at, read.subject, *held)
                self._recorder.observations.append(capture)

    def dispatched(self, dispatch: Dispatch) -> None:
        event = dispatch.event
        if event.primitive != "jit" or event.transposes:
            return
        # Under an eager `grad` or `vmap`, the jaxpr that runs is made from the one looked up.
        program = self._programs.get(id(dispatch.params["jaxpr"]), self._looked_up)
        self._looked_up = None
        if program is None:
            return
        recorder = self._recorder
        if program.latest_run is None:
            captured = {*event.inputs, *self._captured(event.bodies)}
            reads = program.reads.items()
            program.reads = {k: r for k, r in reads if r.snapshot and r.snapshot.narrow(captured)}
        program.latest_run = (len(recorder.events) - 1, event.site, len(recorder.entries) - 1)
        for effect in program.effects:
            effect.runs += (program.latest_run[0],)
        for key, read in list(program.reads.items()):
            if read.snapshot and read.snapshot.differs_from(read.variable.value()):
                self._note_stale(program, key)

    def anticipate(self, frame: FrameType, loop: Frame, first_event: int) -> None:
        """The iterations that a loop is skipping may assign what a program in it has frozen."""
        ran = [
            p for p in self._programs.values() if p.latest_run and p.latest_run[0] >= first_event
        ]
        if not any(program.reads for program in ran):
            return
        assigned = set(assigned_on_some_iterations(frame, loop))
        for program in ran:
            for key, read in list(program.reads.items()):
                if any((id(holder), name) in assigned for holder, name, _ in read.variable.links()):
                    self._note_stale(program, key)

    # Instrumented code calls the three methods below.

    def entered(self, function: int) -> None:
        self.functions_run.add(function)
        program = self._thread.program
        if program is None:
            return
        frame = sys._getframe(1)
        for path, node in paths.paths_read(self.functions[function][1]).items():
            variable = paths.variable(frame, path)
            root = next(variable.links())[2]
            is_named = variable.scope is frame.f_globals or isinstance(variable.scope, FrameType)
            # A parameter itself cannot change, but its attributes can if it is static.
            is_passed = not is_named and path[0] not in frame.f_code.co_freevars
            can_change = not is_passed or len(path) > 1
            if root is not paths.MISSING and can_change and not staging.is_tracer(root):
                end = (node.end_lineno or node.lineno, node.end_col_offset or 0)
                code = frame.f_code
                at = Frame(code.co_filename, node.lineno, node.col_offset, *end, code.co_name)
                key = (id(variable.scope if is_named else root), path)
                read = _Read(variable, at, program.functions_entered, is_passed)
                program.reads.setdefault(key, read)
        program.functions_entered += 1

    def calling(self, function: Any, has_arguments: bool) -> None:
        if not internals.is_tracing():
            return
        frame, program = sys._getframe(2), self._thread.program
        owner, name = _owner_and_name(function)
        is_shared = owner is _shared_generator(owner)
        if is_clock(function):
            self._note("clock", frame, name)
        elif name in ("rvs", "urandom", "uuid4") or (name in _CONSTRUCTORS and not has_arguments):
            if not (name == "rvs" and program and program.is_seeded):
                self._note("random", frame, name)
        elif isinstance(owner, _GENERATORS) and name not in _CONSTRUCTORS:
            if name == "seed" and program:
                program.is_seeded = True
            elif name != "seed" and not (program and program.is_seeded):
                self._note("random", frame, name, None if is_shared else owner)

    def changed(self, how: str, path: Path) -> None:
        """To "assign" or "update" rebinds the path. The other ways change its value in place."""
        if not internals.is_tracing():
            return
        frame, program = sys._getframe(1), self._thread.program
        variable = paths.variable(frame, path)
        links = list(variable.links())
        holder, key, value = links[-1]
        if len(links) < len(path) or value is paths.MISSING:
            return
        if how not in ("assign", "update"):
            holder, key = value, None
        if how != "advance" and not self._is_plain(holder):
            return
        if program:
            program.changes[id(holder), key].add(how if key is None else frame.f_lasti)
        if how == "advance":
            kind: EffectKind = "advance"
        elif holds_tracer(value):
            kind = "store"
        elif how in ("update", "tally") and frame.f_code.co_name not in _INITIALISERS:
            kind = "count"
        else:
            return
        owner = None if holder is frame.f_globals else holder
        if owner is variable.scope and not isinstance(owner, FrameType):
            owner = frame.f_code  # It closes over a variable of a function that has returned.

        def lasts(program: _Program) -> bool:
            """Code that enters and leaves a context undoes its own changes."""
            if kind == "store":
                return holds_tracer(variable.value())
            return len(program.changes[id(holder), key]) == 1

        self._note(kind, frame, paths.spelling(path), owner, lasts)

    def _captured(self, bodies: Iterable[int]) -> set[int]:
        """The eager variables that some jaxprs, or those within them, hold as constants."""
        seen, pending = set[int](), set(bodies)
        while pending:
            seen.add(index := pending.pop())
            inner = {b for e in self._recorder.bodies[index].equations for b in e.bodies}
            pending |= inner - seen
        return {v for index in seen for _, v in self._recorder.bodies[index].captured}

    def _is_plain(self, holder: Any) -> bool:
        """A framework's variables and JAX's references are there to be changed while tracing."""
        if isinstance(holder, (FrameType, *_PLAIN_HOLDERS)):
            return True
        module = sys.modules.get((holder if isinstance(holder, type) else type(holder)).__module__)
        return self._recorder.project.owns(getattr(module, "__file__", None) or "")

    def _note(
        self,
        kind: EffectKind,
        frame: FrameType,
        subject: str,
        owner: Any = None,
        lasts: Callable[[_Program], bool] = lambda _: True,
    ) -> None:
        """With an `owner`, it counts only if that is from outside the trace."""
        program, loop = self._thread.program, staging.loop_being_staged(frame)
        repeats: Repetition = "step" if loop else "call"
        if kind == "random" and not loop and (loop := staging.vmap_being_traced(frame)):
            repeats = "element"
        boundary = loop or (program.boundary if program else None)
        if boundary is None or not self._enabled or not self._is_beyond(owner, boundary):
            return
        if staging.is_only_for_shapes(frame):
            return
        place = sighting(self._recorder)
        effect = SideEffect(*place, kind, position(frame), subject, repeats)
        if program is None:
            self._recorder.observations.append(effect)
        else:
            # What the trace makes may be on an outside stack for a while.
            program.candidates.append(
                (effect, lambda p: lasts(p) and bool(loop or self._is_beyond(owner, boundary)))
            )

    def _is_beyond(self, owner: Any, boundary: FrameType) -> bool:
        if owner is None or isinstance(owner, FrameType):
            return owner is None or owner in live_frames(boundary)
        thread, project = self._thread, self._recorder.project
        if thread.beyond is None or thread.beyond[0] is not boundary:
            thread.beyond = (boundary, outside.reachable_from(project.frames(boundary), project))
        return id(owner) in thread.beyond[1]

    def _note_stale(self, program: _Program, key: tuple[int, Path]) -> None:
        read = program.reads.pop(key)
        assert program.latest_run is not None
        effect = SideEffect(*program.latest_run, "stale", read.at, read.subject, "call")
        effect.holds = sort_of(read.variable.value())
        self._recorder.observations.append(effect)


def _owner_and_name(function: Any) -> tuple[Any, str]:
    """The generator that a method belongs to, and the method's name."""
    for name, sampler in vars(host_numpy.views()["numpy.random"]).items():
        if sampler is function:
            return _shared_generator(None), name
    if not (inspect.isroutine(function) or function is random.Random):
        return None, ""
    return getattr(function, "__self__", None), getattr(function, "__name__", "")


def _shared_generator(like: Any) -> Any:
    """The one behind the functions of `random`, or of `numpy.random`."""
    function: Any = random.random if isinstance(like, random.Random) else np.random.shuffle
    return function.__self__
