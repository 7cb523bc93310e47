"""Stand in for eager execution: record each primitive, work out its types, compute nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from . import ahead_of_time, arrays, host_numpy, internals, observers, placement, run_state
from .arrays import ShapeOnlyArray


def install() -> None:
    arrays.install()
    host_numpy.register()
    internals.replace_execution(_process)
    placement.install()
    ahead_of_time.install()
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
        referent = internals.referent_type(aval)
        where = placement.of_result(requested[index] if requested else None, referent or aval, args)
        if referent is not None:
            buffer = ShapeOnlyArray(referent, variable, placement=where)
            results.append(internals.new_reference(aval, buffer))
        else:
            origin = (recipe, index) if recipe else None
            results.append(ShapeOnlyArray(aval, variable, event.site, origin, where))
    for listener in current.listeners:
        listener(run_state.Dispatch(event, primitive, args, params, results))
    for array, is_donated in zip(args, params.get("donated_invars", ()), strict=False):
        # A buffer that no result can take over is left alone.
        if is_donated and isinstance(array, ShapeOnlyArray) and array.aval in types:
            array.delete()
    results = list(map(_as_returned, results))
    return results if primitive.multiple_results else results[0]


def _as_returned(result: Any) -> Any:
    """No device holds the gradient of an integer."""
    is_void = getattr(result.aval, "dtype", None) == jax.dtypes.float0
    return np.zeros(result.shape, jax.dtypes.float0) if is_void else result
