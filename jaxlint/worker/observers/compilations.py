"""Note each call that has to be compiled, and what sets it apart from the one before.

JAX keys its executables by jaxpr, so a jaxpr that has not run before is a compilation.
"""

from __future__ import annotations

import itertools
import sys
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any

import jax

from ...shared.record import Compilation
from .. import internals
from ..internals import staging
from ..project import live_frames
from ..recording.recorder import Recorder
from .signatures import Signature, difference, of_jit

if TYPE_CHECKING:
    from ..run_state import Dispatch
    from ..script.loops import Loops

_COMPILED = ("jit", "scan", "while", "cond")
# A loop runs on until a call in it has been compiled this often, or more while tracing is cheap.
FEWEST_TO_SEE, MOST_TO_SEE = 4, 12
EQUATIONS_WORTH_TRACING = 8_000


@dataclass
class _History:
    """The calls from one site."""

    latest: Signature
    cuts: int
    compilations: int = 0
    equations: int = 0
    # Those of the latest call, and the position of the event after it.
    results: frozenset[int] = frozenset()
    next_event: int = 0


class Compilations:
    def __init__(self, recorder: Recorder, loops: Loops) -> None:
        self._recorder, self._loops = recorder, loops
        self._jitted_at: dict[Any, int] = {}
        # Those that the project gave to `jit` itself, though they may be functions of JAX's.
        self._jitted_by_project: set[Any] = set()
        self.compiled: set[tuple[int, ...]] = set()
        self._histories: dict[tuple[int, str], _History] = {}
        self._latest_call: staging.JitCall | None = None

    def looked_up(self, call: staging.JitCall) -> None:
        self._latest_call = call

    def jitted(self, wrapper: Any) -> None:
        if not internals.is_tracing():
            self._jitted_at[wrapper] = self._recorder.here()
            # `jit` may have a wrapper that it shares with JAX's other functions.
            outermost = [frame.f_code for frame in self._frames_beneath_project()[-2:]]
            if jax.jit.__code__ in outermost[-1:] and any(c.co_name == "jit" for c in outermost):
                self._jitted_by_project.add(wrapper)

    def dispatched(self, dispatch: Dispatch) -> None:
        event, recorder = dispatch.event, self._recorder
        call = self._latest_call if event.primitive == "jit" else None
        self._latest_call = None
        bodies = [recorder.bodies[body] for body in event.bodies]
        is_users = not all(body.defined_by_jax for body in bodies) or (
            call is not None and call.wrapper in self._jitted_by_project
        )
        if event.primitive not in _COMPILED or event.transposes or not is_users:
            return
        key = (event.site, bodies[-1].name)
        if event.bodies not in self.compiled:
            self.compiled.add(event.bodies)
            if not self._is_in_eager_shard_map():
                self._note_compilation(key, dispatch, call)
        if history := self._histories.get(key):
            history.results, history.next_event = frozenset(event.outputs), len(recorder.events)

    def _note_compilation(
        self, key: tuple[int, str], dispatch: Dispatch, call: staging.JitCall | None
    ) -> None:
        event, recorder, loops = dispatch.event, self._recorder, self._loops
        signature, history = self._signature(dispatch, call), self._histories.get(key)
        cause, detail = difference(history.latest, signature) if history else ("first", "")
        history = self._histories.setdefault(key, _History(signature, loops.cuts))
        continues = self._goes_on_from(history)
        history.compilations += 1
        history.equations += sum(map(self._equations, event.bodies))
        loops.compilations += 1
        if cause not in ("first", "weak type"):
            loops.notice_recompilation(self._wants_more(history, continues))
        history.latest, history.cuts = signature, loops.cuts
        place = (len(recorder.events) - 1, event.site, len(recorder.entries) - 1)
        jitted_at = self._jitted_at.get(call.wrapper) if call else None
        recorder.observations.append(Compilation(*place, cause, detail, continues, jitted_at))

    def _goes_on_from(self, history: _History) -> bool:
        """Whether the latest event's operands come from the results of the call before."""
        events, derived = self._recorder.events, set(history.results)
        for event in events[history.next_event : -1] if derived else ():
            if not derived.isdisjoint(event.inputs):
                derived.update(event.outputs)
        return not derived.isdisjoint(events[-1].inputs)

    def _is_in_eager_shard_map(self) -> bool:
        """That compiles each primitive on its own, which is no call of the project's."""
        return any(staging.is_in_shard_map(f.f_code) for f in self._frames_beneath_project())

    def _frames_beneath_project(self) -> list[FrameType]:
        # Not the caller's: a frame that held itself would keep its arguments until a collection.
        frames, owns = live_frames(sys._getframe(2)), self._recorder.project.owns
        return list(itertools.takewhile(lambda frame: not owns(frame.f_code.co_filename), frames))

    def _wants_more(self, history: _History, continues: bool) -> bool:
        """Whether more iterations would tell a short cycle from values that never repeat."""
        is_sweep = self._loops.cuts > history.cuts and not continues
        is_cheap = history.equations < EQUATIONS_WORTH_TRACING
        return not is_sweep and history.compilations < (MOST_TO_SEE if is_cheap else FEWEST_TO_SEE)

    def _equations(self, body: int) -> int:
        equations = self._recorder.bodies[body].equations
        return len(equations) + sum(self._equations(b) for e in equations for b in e.bodies)

    def _signature(self, dispatch: Dispatch, call: staging.JitCall | None) -> Signature:
        inner_types = self._recorder.bodies[dispatch.event.bodies[-1]].types
        if call is None:
            return Signature([internals.typeof(arg) for arg in dispatch.args], inner_types)
        return of_jit(call, inner_types, self._frames_beneath_project())
