"""Note each call that has to be compiled, and what sets it apart from the one before.

JAX keys its executables by jaxpr, so a jaxpr that has not run before is a compilation.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import reprlib
import sys
import weakref
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ...record import Compilation, CompilationCause
from .. import internals
from ..internals import staging
from ..project import live_frames
from ..recorder import Recorder, array_type

if TYPE_CHECKING:
    from ..loops import Loops
    from ..run_state import Dispatch

_COMPILED = ("jit", "scan", "while", "cond")
# A loop runs on until a call in it has been compiled this often, or more while tracing is cheap.
FEWEST_TO_SEE, MOST_TO_SEE = 4, 12
EQUATIONS_WORTH_TRACING = 8_000


@dataclass
class _Signature:
    """What one compilation was for."""

    types: list[Any]
    # To keep a bound method alive would let JAX find its program again.
    function: weakref.ref[Any] | None = None
    # What the project passed that is not traced, by parameter.
    static: dict[str, Any] = field(default_factory=dict)
    # The names of `types`, as the project knows them.
    names: list[str] = field(default_factory=list)


@dataclass
class _History:
    """The calls from one site."""

    latest: _Signature
    cuts: int
    compilations: int = 0
    equations: int = 0
    results: frozenset[int] = frozenset()


class Compilations:
    def __init__(self, recorder: Recorder, loops: Loops) -> None:
        self._recorder, self._loops = recorder, loops
        self._jitted_at: dict[Any, int] = {}
        self.compiled: set[tuple[int, ...]] = set()
        self._histories: dict[tuple[int, str], _History] = {}
        self._latest_call: staging.JitCall | None = None

    def looked_up(self, call: staging.JitCall) -> None:
        self._latest_call = call

    def jitted(self, wrapper: Any) -> None:
        if not internals.is_tracing():
            self._jitted_at[wrapper] = self._recorder.here()

    def dispatched(self, dispatch: Dispatch) -> None:
        event, recorder = dispatch.event, self._recorder
        call = self._latest_call if event.primitive == "jit" else None
        self._latest_call = None
        bodies = [recorder.bodies[body] for body in event.bodies]
        is_users = not all(body.defined_by_jax for body in bodies)
        if event.primitive not in _COMPILED or event.transposes or not is_users:
            return
        key = (event.site, bodies[-1].name)
        history = self._histories.get(key)
        if event.bodies not in self.compiled:
            self.compiled.add(event.bodies)
            if self._is_in_eager_shard_map():
                return
            signature = self._signature(dispatch, call)
            jitted_at = self._jitted_at.get(call.wrapper) if call else None
            cause, detail = _difference(history.latest, signature) if history else ("first", "")
            history = self._histories.setdefault(key, _History(signature, self._loops.cuts))
            continues = not history.results.isdisjoint(event.inputs)
            history.compilations += 1
            history.equations += sum(map(self._equations, event.bodies))
            if cause not in ("first", "weak type"):
                self._loops.notice_recompilation(self._wants_more(history, continues))
            history.latest, history.cuts = signature, self._loops.cuts
            place = (len(recorder.events) - 1, event.site, len(recorder.entries) - 1)
            recorder.observations.append(Compilation(*place, cause, detail, continues, jitted_at))
        if history:
            history.results = frozenset(event.outputs)

    def _is_in_eager_shard_map(self) -> bool:
        """That compiles each primitive on its own, which is no call of the project's."""
        return any(staging.is_in_shard_map(f.f_code) for f in self._frames_beneath_project())

    def _frames_beneath_project(self) -> list[FrameType]:
        # Not the caller's: a frame that held itself would keep its arguments until a collection.
        frames, owns = live_frames(sys._getframe(2)), self._recorder.project.owns
        return list(itertools.takewhile(lambda frame: not owns(frame.f_code.co_filename), frames))

    def _wants_more(self, history: _History, continues: bool) -> bool:
        """Whether more turns would tell a cycle of a few values from one that never repeats."""
        is_sweep = self._loops.cuts > history.cuts and not continues
        is_cheap = history.equations < EQUATIONS_WORTH_TRACING
        return not is_sweep and history.compilations < (MOST_TO_SEE if is_cheap else FEWEST_TO_SEE)

    def _equations(self, body: int) -> int:
        equations = self._recorder.bodies[body].equations
        return len(equations) + sum(self._equations(b) for e in equations for b in e.bodies)

    def _signature(self, dispatch: Dispatch, call: staging.JitCall | None) -> _Signature:
        if call is None:
            return _Signature([internals.typeof(arg) for arg in dispatch.args])
        types = staging.input_types(call.jaxpr)
        signature = _Signature(types, weakref.ref(call.function))
        # Flattening runs the project's own code, on arguments that it may not expect.
        with contextlib.suppress(Exception):
            self._read_arguments(signature, call)
        return signature

    def _read_arguments(self, signature: _Signature, call: staging.JitCall) -> None:
        traced = {id(argument) for argument in call.traced_arguments}
        names: dict[int, str] = {}
        for parameter, argument in self._arguments_passed(call.function).items():
            leaves, structure = jax.tree_util.tree_flatten_with_path(argument)
            if len(leaves) != 1 or leaves[0][0]:
                signature.static[f"{parameter} "] = structure
            for path, leaf in leaves:
                name = parameter + jax.tree_util.keystr(path)
                if id(leaf) in traced or isinstance(leaf, jax.Array | np.ndarray):
                    names.setdefault(id(leaf), name)
                else:
                    signature.static[name] = leaf
        own = list(staging.input_names(call.jaxpr))
        own = own if len(own) == len(call.traced_arguments) else [""] * len(call.traced_arguments)
        pairs = zip(call.traced_arguments, own, strict=True)
        signature.names = [names.get(id(argument), name) for argument, name in pairs]

    def _arguments_passed(self, function: Any) -> dict[str, Any]:
        """The arguments as the project wrote them, before a framework's jit rearranged them."""
        beneath = self._frames_beneath_project()
        passed = next(f for f in reversed(beneath) if _takes_any_arguments(f.f_code)).f_locals
        args, kwargs = passed["args"], passed["kwargs"]
        candidates: list[Any] = [getattr(passed.get("self"), "__wrapped__", None), function]
        for candidate in candidates:
            with contextlib.suppress(TypeError, ValueError):
                named = inspect.signature(candidate).bind(*args, **kwargs).arguments
                if not any(name.endswith("args") for name in named):
                    return dict(named)
        return {**{f"args[{position}]": arg for position, arg in enumerate(args)}, **kwargs}


def _takes_any_arguments(code: CodeType) -> bool:
    return {"args", "kwargs"}.issubset(code.co_varnames + code.co_cellvars)


def _difference(old: _Signature, new: _Signature) -> tuple[CompilationCause, str]:
    if len(old.types) != len(new.types):
        return "shape", f"the number of its arrays goes from {len(old.types)} to {len(new.types)}"
    names = new.names if len(new.names) == len(new.types) else [""] * len(new.types)
    changes = [
        (f"`{name}`" if name else "an argument", before, after)
        for name, before, after in zip(names, old.types, new.types, strict=True)
        if before != after
    ]
    for name, before, after in changes:
        is_settling = getattr(before, "weak_type", False) and before.shape == after.shape
        if array_type(before) != array_type(after) and not is_settling:
            return "shape", f"{name} is {array_type(before)}, then {array_type(after)}"
    for name, value in new.static.items():
        if name in old.static and _differ(old.static[name], value):
            return "static", _static_change(name, old.static[name], value)
    if old.function and new.function and old.function() is not new.function():
        return "fresh", ""
    for name, before, after in changes:
        if getattr(before, "weak_type", False) or getattr(after, "weak_type", False):
            kinds = (f"{'a weak ' * aval.weak_type}{array_type(aval)}" for aval in (before, after))
            return "weak type", f"{name} is {', then '.join(kinds)}"
    return ("shape", "the sharding of an argument changes") if changes else ("fresh", "")


def _static_change(name: str, before: Any, after: Any) -> str:
    if name.endswith(" "):
        return f"a static part of `{name.strip()}` changes"
    if isinstance(after, bool | int | float | complex | str | np.generic):
        return f"the static `{name}` is {_shown(before)}, then {_shown(after)}"
    return f"the static `{name}` is a new `{type(after).__name__}` each time"


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) else reprlib.repr(value)


def _differ(before: Any, after: Any) -> bool:
    try:
        return before is not after and bool(before != after)
    except Exception:
        return True
