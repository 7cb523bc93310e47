"""Replacing execution, or watching it."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import jax

from .. import patches
from ..patches import Wrapper
from .access import first_present, private

JIT_CALLERS = ("_run_python_pjit", "_python_pjit_helper")
# These do not call `bind` when the trace state is clean.
_SKIP_BIND = (*JIT_CALLERS, "device_put")


class _Thread(threading.local):
    executing = False


_thread = _Thread()


def register_array_type(array_type: type, constant_for: Callable[[Any], Any]) -> None:
    """Make JAX accept instances, which have an `aval`, as device arrays.

    `constant_for` gives the NumPy array of a type, to embed in a program that is lowered.
    """
    private("numpy.array_methods")._set_array_base_attributes(array_type)
    private("core").pytype_aval_mappings[array_type] = lambda array: array.aval
    register_conversion(array_type, lambda array: array)
    lowering = private("interpreters.mlir")

    def embed(array: Any, aval: Any = None) -> Any:
        stored = private("core").physical_aval(array.aval)  # A key is stored as integers.
        return lowering.ir_constant(canonicalize(constant_for(stored)))

    lowering.register_constant_handler(array_type, embed)


def register_conversion(value_type: type, convert: Callable[[Any], Any]) -> None:
    dtypes = private("dtypes")
    if hasattr(dtypes, "register_canonicalize_value_handler"):
        dtypes.register_canonicalize_value_handler(value_type, convert)
    elif hasattr(dtypes, "canonicalize_value_handlers"):
        dtypes.canonicalize_value_handlers[value_type] = convert
    else:
        private("interpreters.xla").canonicalize_dtype_handlers[value_type] = convert


def canonicalize(value: Any) -> Any:
    if hasattr(private("dtypes"), "canonicalize_value"):
        return private("dtypes").canonicalize_value(value)
    return private("interpreters.xla").canonicalize_dtype(value)


def jit_primitive() -> Any:
    return getattr(private("pjit"), first_present("pjit", "jit_p", "pjit_p"))


def replace_execution(process: Callable[[Any, Sequence[Any], dict[str, Any]], Any]) -> None:
    """Send every primitive that JAX would execute to `process`."""
    core = private("core")
    execute, is_clean = core.EvalTrace.process_primitive, core.trace_state_clean

    def process_primitive(trace: Any, primitive: Any, args: Any, params: Any, /) -> Any:
        if _thread.executing or not _has_type_rule(primitive):
            return execute(trace, primitive, args, params)
        # A tracer that has escaped fails as it would for real.
        core.check_eval_args(map(core.full_lower, args))
        with core.set_current_trace(trace):
            return process(primitive, args, params)

    def trace_state_clean() -> bool:
        # Lying to all would break `set_mesh`.
        if sys._getframe(1).f_code.co_name in _SKIP_BIND:
            return _thread.executing and bool(is_clean())
        return bool(is_clean())

    patches.assign(jit_primitive(), "name", "jit")  # It was once "pjit".
    if "jax_pmap_shmap_merge" in jax.config.values:  # The older `pmap` binds no primitive eagerly.
        patches.assign(private("config"), "pmap_shmap_merge", SimpleNamespace(value=True))
    patches.assign(core.EvalTrace, "process_primitive", process_primitive)
    patches.assign(core, "trace_state_clean", trace_state_clean)
    if hasattr(private("dispatch").device_put_p, "to_lojax"):
        patches.wrap(private("dispatch").device_put_p, "to_lojax", _resharding_first)


@contextlib.contextmanager
def watching_execution(
    note: Callable[[Any, Any, dict[str, Any], list[Any]], None],
) -> Iterator[None]:
    """Give `note` each primitive that runs eagerly, with its operands, parameters and results.

    The project's own jits keep their fast path, unless they are called under a transformation.
    """
    core = private("core")
    execute, is_clean = core.EvalTrace.process_primitive, core.trace_state_clean

    def process_primitive(trace: Any, primitive: Any, args: Any, params: Any, /) -> Any:
        if _thread.executing or not _has_type_rule(primitive):
            return execute(trace, primitive, args, params)
        _thread.executing = True
        try:
            result = execute(trace, primitive, args, params)
            note(primitive, args, params, list(result) if primitive.multiple_results else [result])
        finally:
            _thread.executing = False
        return result

    def trace_state_clean() -> bool:
        caller = sys._getframe(1)
        if caller.f_code.co_name in JIT_CALLERS and not _thread.executing:
            module = getattr(caller.f_locals.get("fun", jax.jit), "__module__", None)
            return not str(module).startswith("jax.") and bool(is_clean())
        return bool(is_clean())

    # Not through `patches`, which would keep a test's own dry run from replacing these in turn.
    core.EvalTrace.process_primitive, core.trace_state_clean = process_primitive, trace_state_clean
    try:
        yield
    finally:
        core.EvalTrace.process_primitive, core.trace_state_clean = execute, is_clean


def _has_type_rule(primitive: Any) -> bool:
    """A primitive that only has an implementation works eagerly, by running that."""
    rule = getattr(primitive.abstract_eval, "__func__", None)
    return rule is not private("core").Primitive.abstract_eval or primitive.name == "stage"


def _resharding_first(lower: Callable[..., Any]) -> Callable[..., Any]:
    """An eager `device_put` reshards to make an array unreduced. Its primitive cannot."""

    def lowered(*arrays: Any, devices: Sequence[Any], **params: Any) -> Any:
        ready = [
            jax.reshard(array, to)
            if isinstance(to, jax.NamedSharding) and to.spec.unreduced
            else array
            for array, to in zip(arrays, devices, strict=True)
        ]
        return lower(*ready, devices=devices, **params)

    return lowered


def wrap_fetch(wrapper: Wrapper) -> None:
    """What `device_get` does to each leaf."""
    patches.wrap(private("api"), "_device_get", wrapper)


@contextlib.contextmanager
def real_execution() -> Iterator[None]:
    before, _thread.executing = _thread.executing, True
    try:
        with private("core").eval_context():
            yield
    finally:
        _thread.executing = before


def is_executing() -> bool:
    """Whether this is jaxlint's own work, under `real_execution`."""
    return _thread.executing


def execute(primitive: Any, args: Sequence[Any], params: dict[str, Any], real: Any) -> list[Any]:
    """Run a primitive. `real` gives the value of each constant that a jit closes over."""
    if primitive.name == "jit":
        if params["jaxpr"].consts:
            closed = params["jaxpr"]
            call = functools.partial(private("core").eval_jaxpr, closed.jaxpr)
            return list(jax.jit(call)([real(value) for value in closed.consts], *args))
        params = {**params, "donated_invars": (False,) * len(args)}
    result = primitive.bind(*args, **params)
    return list(result) if primitive.multiple_results else [result]


def only_result(closed: Any, index: int) -> tuple[Any, list[Any], list[bool]]:
    """The part of a jaxpr that one result needs, the constants that it takes first, and which
    of the arguments follow them."""
    partial_eval = private("interpreters.partial_eval")
    jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
    wanted = [position == index for position in range(len(jaxpr.outvars))]
    part, is_used = partial_eval.dce_jaxpr(partial_eval.convert_constvars_jaxpr(jaxpr), wanted)
    kept = [value for value, used in zip(constants, is_used, strict=False) if used]
    return part, kept, list(is_used[len(constants) :])


def evaluate(jaxpr: Any, args: Sequence[Any]) -> list[Any]:
    return list(jax.jit(functools.partial(private("core").eval_jaxpr, jaxpr, ()))(*args))


def result_types(primitive: Any, args: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    types = [typeof(arg) for arg in args]
    if primitive.name == "stage":
        return types
    result, _effects = primitive.abstract_eval(*types, **params)
    return list(result) if primitive.multiple_results else [result]


def typeof(value: Any) -> Any:
    return _typeof()(value)


@functools.cache
def _typeof() -> Callable[[Any], Any]:
    is_known = hasattr(private("core"), "typeof")
    return private("core").typeof if is_known else private("api_util").shaped_abstractify  # type: ignore[no-any-return]


def referent_type(aval: Any) -> Any | None:
    """The type of what a mutable reference holds, or None for any other type."""
    return getattr(aval, "inner_aval", None)


def new_reference(aval: Any, buffer: Any) -> Any:
    core = private("core")
    return core.Ref(aval, core.ArrayRefImpl(aval, buffer))


def key_implementation(dtype: Any) -> Any:
    return dtype._impl


def is_tracing() -> bool:
    return not private("core").trace_ctx.is_top_level()


def beneath_tracers(value: Any) -> Any:
    """The array that eager `vmap` or differentiation has wrapped."""
    while isinstance(value, private("core").Tracer):
        fields = vars(type(value))
        inner = next((name for name in ("primal", "val") if name in fields), None)
        if inner is None:
            break
        value = getattr(value, inner)
    return value


@contextlib.contextmanager
def backend_forbidden() -> Iterator[None]:
    """A backend starts threads, and a process with threads cannot be forked."""
    bridge = private("xla_bridge")
    backends, bridge.backends = bridge.backends, _refuse_backend
    try:
        yield
    finally:
        bridge.backends = backends


def is_backend_forbidden() -> bool:
    return private("xla_bridge").backends is _refuse_backend


def _refuse_backend() -> None:
    raise RuntimeError("this would start a JAX backend")


def pretend_every_platform_is_cpu() -> None:
    patches.wrap(
        private("xla_bridge"), "_get_backend_uncached", lambda get: lambda _=None: get("cpu")
    )
