"""Watching transformations."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from types import CodeType
from typing import Any

import jax

from .. import patches
from ..patches import Wrapper
from .access import JAX_FOLDER, first_present, private
from .execution import JIT_CALLERS, is_executing, jit_primitive


def wrap_linearize(wrapper: Wrapper) -> None:
    """The forward half of reverse mode. See `linearize_results`."""
    patches.wrap(private("interpreters.ad"), "linearize", wrapper)


def linearize_operands(args: Sequence[Any]) -> list[Any]:
    """The arrays that are differentiated, from the arguments of what is wrapped above."""
    is_one_tree = len(args) == 2 and hasattr(args[1], "unflatten")  # Older versions spread it.
    return list(args[1] if is_one_tree else args[1:])


def linearize_results(returned: Sequence[Any], has_aux: bool) -> tuple[list[Any], Any]:
    """What the caller gets back, and the jaxpr that the backward pass will be given."""
    primals, _zeros, linear_jaxpr, *_ = returned
    return [*primals, *jax.tree.leaves(returned[-1] if has_aux else ())], linear_jaxpr


def wrap_backward_pass(wrapper: Wrapper) -> None:
    name = first_present("interpreters.ad", "backward_pass3", "backward_pass")
    patches.wrap(private("interpreters.ad"), name, wrapper)


def wrap_forward_mode(wrapper: Wrapper) -> None:
    patches.wrap(private("api"), "_jvp", wrapper)


def wrap_checkpoint_name(wrapper: Wrapper) -> None:
    patches.wrap(private("ad_checkpoint").name_p, "bind", wrapper)


def has_new_checkpoints() -> bool:
    """Whether a checkpoint is made in JAX's experimental way, which leaves no `remat2`."""
    return bool(jax.config.values.get("jax_remat3"))


def usual_checkpoints() -> contextlib.AbstractContextManager[Any]:
    setting = getattr(private("config"), "remat3", None)
    return contextlib.nullcontext() if setting is None else setting(False)


@functools.cache
def cache_key() -> Any:
    """A setting that means nothing, but under each value of which JAX traces afresh."""
    if hasattr(jax, "make_user_context"):
        return jax.make_user_context(0)
    return private("config").jax_xla_profile_version


def wrap_jit_call(wrapper: Wrapper) -> None:
    """Each call of a jitted function that is not answered from a cache of executables."""
    patches.wrap(private("pjit"), first_present("pjit", *JIT_CALLERS), wrapper)


def jit_call_operands(args: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The function's name and its flat operands, from the arguments of what is wrapped above."""
    if callable(args[0]):  # The function and its options, then its arguments.
        return getattr(args[0], "__name__", ""), args[2:]
    return args[0].params["name"], args[1]


def wrap_rank_promotion(wrapper: Wrapper) -> None:
    patches.wrap(private("numpy.util"), "promote_shapes", wrapper)


def wrap_dtype_request(wrapper: Wrapper) -> None:
    if hasattr(private("dtypes"), name := "_maybe_canonicalize_explicit_dtype"):
        patches.wrap(private("dtypes"), name, wrapper)


_PASS_OPERANDS_ON = tuple(
    os.path.join(JAX_FOLDER, "_src", *path.split("/"))
    for path in (
        "numpy/array_methods.py",
        "numpy/ufunc_api.py",
        "numpy/ufuncs.py",
        "numpy/util.py",
        "pjit.py",
        "scipy/special.py",
        "scipy/stats/",
        "traceback_util.py",
    )
)


def is_called_directly(stack: Iterable[CodeType]) -> bool:
    """Whether the operands of the JAX function on top of `stack` are its caller's, not JAX's."""
    for code in stack:
        if not code.co_filename.startswith(_PASS_OPERANDS_ON):
            return not code.co_filename.startswith(JAX_FOLDER)
    return False


def wrap_lowering(wrapper: Wrapper) -> None:
    patches.wrap(jax.stages.Traced, "lower", wrapper)


def lowering_of(lowered: Any) -> Any:
    """The module inside a `Lowered`, which `pmap` takes out and wraps anew."""
    return lowered._lowering


def lowered_around(lowering: Any, traced: Any) -> Any:
    results = traced.out_tree if hasattr(traced, "out_tree") else traced._out_tree
    return jax.stages.Lowered(lowering, traced.args_info, results)


def wrap_compilation(note: Callable[[str, Any], None]) -> None:
    """Give `note` the name and jaxpr of each program that is about to be compiled.

    Those of eager operations are left to `watching_execution`.
    """

    def on_call(call: Callable[..., Any]) -> Callable[..., Any]:
        def noting(*args: Any, **params: Any) -> Any:
            if not is_executing():
                note(params["name"], params["jaxpr"])
            return call(*args, **params)

        return noting

    def on_lower(lower: Callable[..., Any]) -> Callable[..., Any]:
        def noting(traced: Any, **options: Any) -> Any:
            note(traced.fun_name, traced.jaxpr)
            return lower(traced, **options)

        return noting

    patches.wrap(private("pjit"), "_pjit_call_impl_python", on_call)
    wrap_lowering(on_lower)


def call_traced(traced: Any, flat_args: Sequence[Any]) -> list[Any]:
    constants, params = _closure_of(traced)
    return list(jit_primitive().bind(*constants, *flat_args, **params))


def _closure_of(traced: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    """The operands that come before the function's own, and the parameters of its jit."""
    if hasattr(traced, "_params"):
        return getattr(traced, "_consts", ()), traced._params
    params = dict(traced._lower_callable.keywords)
    params.pop("pgle_profiler", None)
    return traced._args_flat[: traced._num_consts], params


def argument_types(traced: Any) -> Sequence[tuple[Any, Any]]:
    """Each type, with the sharding that it is committed to, if any."""
    types = list(traced.jaxpr.in_avals)
    given = (
        [
            getattr(kind, "sharding", None) if getattr(kind, "committed", True) else None
            for kind in getattr(traced, "_meta_tys_flat", None) or traced._args_flat
        ]
        if types
        else []
    )
    return list(zip(types, given, strict=True))[len(_closure_of(traced)[0]) :]


_DIFFERENTIATION_APIS = {
    "value_and_grad_f": "grad",
    "jacfun": "jacobian",
    "vjp": "vjp",
    "linearize": "linearize",
    "jvp": "jvp",
}


def differentiation_api(code: CodeType) -> str | None:
    """Which of JAX's differentiation functions this code is, if any."""
    if code.co_filename == private("api").__file__:
        return _DIFFERENTIATION_APIS.get(code.co_name)
    return None


def is_jax_test_utility(code: CodeType) -> bool:
    return code.co_filename.startswith(JAX_FOLDER) and code.co_filename.endswith("test_util.py")


def only_inspects_values(code: CodeType) -> bool:
    """Whether this part of JAX reads concrete values just to pick an equivalent, faster route."""
    return code.co_filename.startswith(JAX_FOLDER) and code.co_name in (
        "power",
        "roll",
        # Indexing did so in older versions.
        "_is_valid_integer_index_for_slice",
        "_attempt_rewriting_take_via_slice",
    )
