"""Watch the calls that leave no trace of their own in a jaxpr, and tag their equations."""

from __future__ import annotations

import contextvars
import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...shared.record import Checkpoint, CustomVjp, Differentiation, PolicyNames, Where
from .. import internals, patches, run_state
from ..arrays.shape_only import ShapeOnlyArray
from ..arrays.shape_only_numpy import is_uniform
from ..patches import Function
from ..project import live_frames
from . import conversions
from .array_types import array_type

# Each factory of a policy that takes names, and whether they are the ones to keep.
_NAMED_POLICIES = {
    "save_only_these_names": True,
    "save_and_offload_only_these_names": True,
    "save_any_names_but_these": False,
    "save_anything_except_these_names": False,
}

# For each linearised jaxpr whose backward pass may yet run: its call, and whether it has run.
_pullbacks: weakref.WeakKeyDictionary[Any, tuple[int, bool]] = weakref.WeakKeyDictionary()
_within_gradient = contextvars.ContextVar("within_gradient", default=False)


def install() -> None:
    conversions.install()
    internals.keep_definitions()
    internals.wrap_linearize(_reverse_mode)
    internals.wrap_backward_pass(_backward_pass)
    internals.wrap_forward_mode(_forward_mode)
    internals.wrap_checkpoint_name(_checkpoint_name)
    patches.wrap(jax, "checkpoint", _checkpoint)
    patches.wrap(jax, "remat", _checkpoint)
    patches.wrap(jax.custom_vjp, "__call__", _custom_vjp)
    patches.wrap(jnp, "where", _where)
    patches.wrap(jax.checkpoint_policies, "save_from_both_policies", _combined_policy)
    for name, saves in _NAMED_POLICIES.items():
        if hasattr(jax.checkpoint_policies, name):
            patches.wrap(jax.checkpoint_policies, name, functools.partial(_named_policy, saves))


def where_call(operands: Sequence[Any], for_jax: bool) -> AbstractContextManager[Any]:
    def as_used(x: Any) -> Any:
        dtype = jax.dtypes.canonicalize_dtype(x.dtype) if for_jax else x.dtype
        return jax.ShapeDtypeStruct(x.shape, dtype)

    recorder = run_state.current.recorder
    shapes = tuple(array_type(jax.ShapeDtypeStruct(np.shape(x), bool)).shape for x in operands)
    fills = tuple(
        array_type(as_used(x)) if is_uniform(x) and x.size > 1 else None for x in operands
    )
    return recorder.tagged(recorder.add_call(Where(recorder.here(), shapes, fills)))


def variables_of(values: Iterable[Any]) -> tuple[int, ...]:
    arrays = map(internals.beneath_tracers, values)
    return tuple(array.jaxlint_variable for array in arrays if isinstance(array, ShapeOnlyArray))


def _run_differentiation(index: int, function: Callable[[], Any], counts: bool = True) -> Any:
    current = run_state.current
    call = current.recorder.calls[index]
    assert isinstance(call, Differentiation)
    # The passes of a Hessian are one call. A lone `jvp` is none, but a gradient inside it is.
    is_nested = _within_gradient.get()
    token = _within_gradient.set(is_nested or call.api != "jvp")
    try:
        with current.recorder.tagged(index):
            result = function()
    finally:
        _within_gradient.reset(token)
    if counts and not is_nested and call.api != "jvp" and not internals.is_staging():
        current.loops.count_eager(call)
    return result


def _new_differentiation() -> tuple[Differentiation, int]:
    recorder = run_state.current.recorder
    api = "jvp"
    for frame in live_frames(sys._getframe()):
        if recorder.project.owns(frame.f_code.co_filename):
            break
        api = internals.differentiation_api(frame.f_code) or api
    call = Differentiation(recorder.here(), api)
    return call, recorder.add_call(call)


def _reverse_mode(linearize: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        call, index = _new_differentiation()
        returned = _run_differentiation(index, lambda: linearize(*args, **kwargs))
        results, jaxpr = internals.linearize_results(returned, kwargs.get("has_aux", False))
        call.results = variables_of(results)
        _pullbacks[jaxpr] = (index, False)
        if call.api == "grad" and not jaxpr.outvars:
            operands = internals.linearize_operands(args)
            call.is_zero, call.is_of_scalars = True, not any(map(np.ndim, operands))
            _mark_ends(index, [*results[:1], *operands])
        return returned

    return watched


def _mark_ends(call: int, ends: list[Any]) -> None:
    """No jaxpr shows which of its variables a gradient is of, or with respect to."""
    with run_state.current.recorder.tagged(call):
        jax.lax.optimization_barrier(
            [x for x in ends if isinstance(x, jax.Array | np.ndarray | float)]
        )


def _backward_pass(backward_pass: Function) -> Function:
    def watched(jaxpr: Any, *args: Any, **kwargs: Any) -> Any:
        if jaxpr not in _pullbacks:
            return backward_pass(jaxpr, *args, **kwargs)
        index, has_run = _pullbacks[jaxpr]
        _pullbacks[jaxpr] = (index, True)
        return _run_differentiation(index, lambda: backward_pass(jaxpr, *args, **kwargs), has_run)

    return watched


def _forward_mode(jvp: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        call, index = _new_differentiation()
        returned = _run_differentiation(index, lambda: jvp(*args, **kwargs))
        call.results = variables_of(jax.tree.leaves(returned))
        return returned

    return watched


def _checkpoint(checkpoint: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        if not args and "fun" not in kwargs:
            return functools.partial(watched, **kwargs)
        recorder = run_state.current.recorder
        index = recorder.add_call(Checkpoint(recorder.here(), internals.has_new_checkpoints()))
        function = checkpoint(*args, **kwargs)

        @functools.wraps(function)
        def tagged(*args: Any, **kwargs: Any) -> Any:
            if recorder is not run_state.current.recorder:  # Its tag would mean something else now.
                return function(*args, **kwargs)
            with recorder.tagged(index):
                return function(*args, **kwargs)

        return tagged

    return watched


def _checkpoint_name(bind: Function) -> Function:
    def watched(*args: Any, **params: Any) -> Any:
        run_state.current.recorder.checkpoint_names[str(params["name"])] = None
        return bind(*args, **params)

    return watched


def _named_policy(saves: bool, factory: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        recorder = run_state.current.recorder
        groups = {key: list(value) for key, value in kwargs.items() if key.startswith("names")}
        names = [*args, *(name for group in groups.values() for name in group)]
        policy = factory(*args, **{**kwargs, **groups})
        offloaded = tuple(map(str, groups.get("names_which_can_be_offloaded", ())))
        named = PolicyNames(recorder.here(), tuple(map(str, names)), saves, offloaded)
        recorder.policies.setdefault(policy, (named,))
        return policy

    return watched


def _combined_policy(factory: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        policies = run_state.current.recorder.policies
        policy = factory(*args, **kwargs)
        parts = (*args, *kwargs.values())
        policies[policy] = tuple(named for part in parts for named in policies.get(part, ()))
        return policy

    return watched


def _custom_vjp(call: Function) -> Function:
    def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        recorder = run_state.current.recorder
        name = getattr(self, "__name__", "the function")
        with recorder.tagged(recorder.add_call(CustomVjp(recorder.here(), name))):
            return call(self, *args, **kwargs)

    return watched


def _where(where: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        by_project = run_state.current.recorder.project.owns(sys._getframe(1).f_code.co_filename)
        are_arrays = all(hasattr(x, "shape") or np.isscalar(x) for x in args)
        if not (by_project and len(args) == 3 and are_arrays):
            return where(*args, **kwargs)
        with where_call(args, for_jax=True):
            return where(*args, **kwargs)

    return watched
