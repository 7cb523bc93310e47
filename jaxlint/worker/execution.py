"""Stand in for eager execution: record each primitive, work out its types, compute nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from . import arrays, host_numpy, internals, observers, run_state
from .arrays import ShapeOnlyArray


def install() -> None:
    arrays.register()
    host_numpy.register()
    internals.replace_execution(_process)
    internals.wrap_lowering(_lower_lazily)
    observers.install()


def _process(primitive: Any, args: Sequence[Any], params: dict[str, Any]) -> Any:
    current = run_state.current
    types = internals.result_types(primitive, args, params)
    jaxprs = internals.sub_jaxprs(primitive, params)
    event = current.recorder.add_event(primitive.name, args, types, jaxprs, params)
    current.loops.notice(event)
    recipe = current.values.recipe(primitive, args, params, event, types)
    requested = internals.requested_shardings(primitive, params)
    results = []
    for index, (aval, variable) in enumerate(zip(types, event.outputs, strict=True)):
        if (referent := internals.referent_type(aval)) is not None:
            results.append(internals.new_reference(aval, ShapeOnlyArray(referent, variable)))
        else:
            placement = _placement(requested[index] if requested else None, aval, args)
            origin = (recipe, index) if recipe else None
            results.append(ShapeOnlyArray(aval, variable, event.site, origin, placement))
    for listener in current.listeners:
        listener(run_state.Dispatch(event, primitive, args, params, results))
    return results if primitive.multiple_results else results[0]


def _placement(requested: Any, aval: Any, args: Sequence[Any]) -> Any:
    if isinstance(requested, jax.Device):
        return jax.sharding.SingleDeviceSharding(requested)
    if isinstance(requested, jax.NamedSharding) and isinstance(requested.mesh, jax.sharding.Mesh):
        return requested
    if not hasattr(aval, "sharding"):
        return None
    placed = [arg for arg in args if isinstance(arg, ShapeOnlyArray) and arg.placement is not None]
    # The compiler would choose. An operand of the same type is the best guide without it.
    for arg in placed:
        if arg.aval == aval:
            return arg.placement
    meshes = [getattr(arg.placement, "mesh", None) for arg in placed]
    for mesh in filter(None, [internals.concrete_mesh(), *meshes]):
        if aval.sharding.mesh.empty or mesh.abstract_mesh == aval.sharding.mesh:
            return jax.NamedSharding(mesh, aval.sharding.spec)
    return None


def _lower_lazily(lower: Callable[..., Any]) -> Callable[..., Any]:
    def lazily(traced: Any, **options: Any) -> Any:
        if options:  # Exporting and the like need the real thing.
            return lower(traced, **options)
        return _Lowered(traced, functools.cache(lambda: lower(traced)))

    return lazily


class _Staged:
    """A step of ahead-of-time compilation, taken only if the script asks what it produced."""

    def __init__(self, traced: Any, make_real: Callable[[], Any]) -> None:
        self._traced, self._make_real = traced, make_real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make_real(), name)


class _Lowered(_Staged):
    def compile(self, *args: Any, **kwargs: Any) -> _Compiled:
        # A program that is compiled and never called is still worth checking.
        types = internals.argument_types(self._traced)
        with run_state.current.observers.ahead_of_time():
            internals.call_traced(self._traced, [arrays.array_of_type(aval) for aval in types])
        real = functools.cache(lambda: self._make_real().compile(*args, **kwargs))
        return _Compiled(self._traced, real)


class _Compiled(_Staged):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return internals.call_traced(self._traced, jax.tree.leaves((args, kwargs)))
