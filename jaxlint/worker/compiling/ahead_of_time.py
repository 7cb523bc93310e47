"""Lower and compile a program only if the script asks what that produced."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax

from .. import internals, patches, run_state
from ..arrays import placement
from ..arrays.shape_only import array_of_type
from ..patches import Function


def install() -> None:
    internals.wrap_lowering(_lower_lazily)
    patches.wrap(jax.stages.Lowered, "compile", _compile_lazily)


class _Deferred:
    """Has the attributes of an object that is made when the first of them is wanted."""

    def __init__(self, traced: Any, make: Callable[[], Any]) -> None:
        self.traced, self._make = traced, functools.cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make(), name)


class _Compiled(_Deferred, jax.stages.Compiled):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        results = internals.call_traced(self.traced, jax.tree.leaves((args, kwargs)))
        return jax.tree.unflatten(self.out_tree, results)


def _lower_lazily(lower: Function) -> Function:
    def lazily(traced: Any, **options: Any) -> Any:
        if set(options) - {"lowering_platforms"}:  # Exporting needs the real thing at once.
            return lower(traced, **options)
        lowering = _Deferred(traced, lambda: internals.lowering_of(lower(traced, **options)))
        return internals.lowered_around(lowering, traced)

    return lazily


def _compile_lazily(compile_now: Function) -> Function:
    def lazily(lowered: Any, *args: Any, **kwargs: Any) -> Any:
        lowering = internals.lowering_of(lowered)
        if not isinstance(lowering, _Deferred):
            return compile_now(lowered, *args, **kwargs)
        # A program that is compiled and never called is still worth checking.
        types = internals.argument_types(lowering.traced)
        arrays = [array_of_type(aval, placement.concrete(sharding)) for aval, sharding in types]
        with run_state.current.observers.ahead_of_time():
            internals.call_traced(lowering.traced, arrays)
        compiled = _Compiled(lowering.traced, lambda: compile_now(lowered, *args, **kwargs))
        compiled.out_tree = lowered.out_tree  # `pmap` may have changed it.
        return compiled

    return lazily
