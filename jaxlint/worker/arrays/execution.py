"""Stand in for eager execution: record each primitive, work out its types, compute nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .. import internals, observers, run_state
from ..compiling import ahead_of_time
from . import host_numpy, placement, shape_only, unknowns
from .shape_only import ShapeOnlyArray


def install() -> None:
    shape_only.install()
    host_numpy.register()
    unknowns.install()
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
    recipe = current.values.recipe(primitive, args, params, jaxprs, types)
    buffers = [
        ShapeOnlyArray(referent, variable)
        if (referent := internals.referent_type(aval)) is not None
        else ShapeOnlyArray(aval, variable, event.site, (recipe, index) if recipe else None)
        for index, (aval, variable) in enumerate(zip(types, event.outputs, strict=True))
    ]
    placement.place_results(buffers, primitive, params, args)
    results = [
        buffer if internals.referent_type(aval) is None else internals.new_reference(aval, buffer)
        for aval, buffer in zip(types, buffers, strict=True)
    ]
    if recipe is None and primitive.name == "jit":
        current.values.note_counters(args, params, results)
    dispatch = run_state.Dispatch(event, primitive, args, params, results)
    for listener in current.listeners:
        listener(dispatch)
    for variable, result in zip(event.outputs, results, strict=True):
        current.recorder.note_placement(variable, getattr(result, "placement", None))
    current.observers.donations.settle(dispatch)
    results = list(map(_as_returned, results))
    return results if primitive.multiple_results else results[0]


def _as_returned(result: Any) -> Any:
    """No device holds the gradient of an integer."""
    is_void = getattr(result.aval, "dtype", None) == jax.dtypes.float0
    return np.zeros(result.shape, jax.dtypes.float0) if is_void else result
