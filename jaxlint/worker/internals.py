"""Every use of JAX's private interface. `selftest` checks that they still work.

Private modules are imported on use, so that a JAX that lacks one can still take the fallback.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

import jax

from . import patches
from .patches import Wrapper

JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep


class _Thread(threading.local):
    executing = False


_thread = _Thread()


@functools.cache
def _private(module: str) -> Any:
    return importlib.import_module(f"jax._src.{module}")


# Replacing execution


def register_array_type(array_type: type, to_numpy: Callable[[Any], Any]) -> None:
    """Make JAX accept instances, which have an `aval`, as device arrays."""
    _private("numpy.array_methods")._set_array_base_attributes(array_type)
    _private("core").pytype_aval_mappings[array_type] = lambda array: array.aval
    register_conversion(array_type, lambda array: array)
    lowering = _private("interpreters.mlir")
    lowering.register_constant_handler(
        array_type, lambda array, aval=None: lowering.ir_constant(canonicalize(to_numpy(array)))
    )


def register_conversion(value_type: type, convert: Callable[[Any], Any]) -> None:
    _private("dtypes").register_canonicalize_value_handler(value_type, convert)


def canonicalize(value: Any) -> Any:
    return _private("dtypes").canonicalize_value(value)


def replace_execution(process: Callable[[Any, Sequence[Any], dict[str, Any]], Any]) -> None:
    """Send every primitive that JAX would execute to `process`."""
    core = _private("core")
    execute, is_clean = core.EvalTrace.process_primitive, core.trace_state_clean

    def process_primitive(trace: Any, primitive: Any, args: Any, params: Any, /) -> Any:
        if _thread.executing:
            return execute(trace, primitive, args, params)
        with core.set_current_trace(trace):
            return process(primitive, args, params)

    def trace_state_clean() -> bool:
        # These two skip `bind` when the state is clean. Lying to all would break `set_mesh`.
        if sys._getframe(1).f_code.co_name in ("_run_python_pjit", "device_put"):
            return _thread.executing and bool(is_clean())
        return bool(is_clean())

    patches.assign(core.EvalTrace, "process_primitive", process_primitive)
    patches.assign(core, "trace_state_clean", trace_state_clean)


@contextlib.contextmanager
def real_execution() -> Iterator[None]:
    before, _thread.executing = _thread.executing, True
    try:
        with _private("core").eval_context():
            yield
    finally:
        _thread.executing = before


def execute(primitive: Any, args: Sequence[Any], params: dict[str, Any], real: Any) -> list[Any]:
    """Run a primitive. `real` gives the value of each constant that a jit closes over."""
    if primitive.name == "jit":
        if params["jaxpr"].consts:
            closed = params["jaxpr"]
            call = functools.partial(_private("core").eval_jaxpr, closed.jaxpr)
            return list(jax.jit(call)([real(value) for value in closed.consts], *args))
        params = {**params, "donated_invars": (False,) * len(args)}
    result = primitive.bind(*args, **params)
    return list(result) if primitive.multiple_results else [result]


def result_types(primitive: Any, args: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    types = [typeof(arg) for arg in args]
    if primitive.name == "stage":
        return types
    result, _effects = primitive.abstract_eval(*types, **params)
    return list(result) if primitive.multiple_results else [result]


def typeof(value: Any) -> Any:
    return _private("core").typeof(value)


def referent_type(aval: Any) -> Any | None:
    """The type of what a mutable reference holds, or None for any other type."""
    return getattr(aval, "inner_aval", None)


def new_reference(aval: Any, buffer: Any) -> Any:
    core = _private("core")
    return core.Ref(aval, core.ArrayRefImpl(aval, buffer))


def requested_shardings(primitive: Any, params: dict[str, Any]) -> Sequence[Any]:
    """Where a primitive was told to put each result, if it was."""
    if primitive.name == "sharding_constraint":
        return [params["sharding"]]
    return params.get("devices" if primitive.name == "device_put" else "out_shardings") or ()


def concrete_mesh() -> Any | None:
    mesh = _private("mesh").get_concrete_mesh()
    return None if mesh is None or mesh.empty else mesh


def key_implementation(dtype: Any) -> Any:
    return dtype._impl


def is_tracing() -> bool:
    return not _private("core").trace_ctx.is_top_level()


def beneath_tracers(value: Any) -> Any:
    """The array that eager `vmap` or differentiation has wrapped."""
    while isinstance(value, _private("core").Tracer):
        fields = vars(type(value))
        inner = next((name for name in ("primal", "val") if name in fields), None)
        if inner is None:
            break
        value = getattr(value, inner)
    return value


@contextlib.contextmanager
def backend_forbidden() -> Iterator[None]:
    """A backend starts threads, and a process with threads cannot be forked."""
    bridge = _private("xla_bridge")
    backends = bridge.backends

    def refuse() -> None:
        raise RuntimeError("this would start a JAX backend")

    bridge.backends = refuse
    try:
        yield
    finally:
        bridge.backends = backends


def pretend_every_platform_is_cpu() -> None:
    patches.wrap(
        _private("xla_bridge"), "_get_backend_uncached", lambda get: lambda _=None: get("cpu")
    )


# Watching transformations


def wrap_linearize(wrapper: Wrapper) -> None:
    """The forward half of reverse mode. See `linearize_results`."""
    patches.wrap(_private("interpreters.ad"), "linearize", wrapper)


def linearize_results(returned: Sequence[Any], has_aux: bool) -> tuple[list[Any], Any]:
    """What the caller gets back, and the jaxpr that the backward pass will be given."""
    primals, _zeros, linear_jaxpr, *_ = returned
    return [*primals, *jax.tree.leaves(returned[-1] if has_aux else ())], linear_jaxpr


def wrap_backward_pass(wrapper: Wrapper) -> None:
    patches.wrap(_private("interpreters.ad"), "backward_pass3", wrapper)


def wrap_forward_mode(wrapper: Wrapper) -> None:
    patches.wrap(_private("api"), "_jvp", wrapper)


def wrap_checkpoint_name(wrapper: Wrapper) -> None:
    patches.wrap(_private("ad_checkpoint").name_p, "bind", wrapper)


def wrap_lowering(wrapper: Wrapper) -> None:
    patches.wrap(jax.stages.Traced, "lower", wrapper)


def wrap_compilation(note: Callable[[str, Any], None]) -> None:
    """Give `note` the name and jaxpr of each program that is about to be compiled."""

    def on_call(call: Callable[..., Any]) -> Callable[..., Any]:
        def noting(*args: Any, **params: Any) -> Any:
            note(params["name"], params["jaxpr"])
            return call(*args, **params)

        return noting

    def on_lower(lower: Callable[..., Any]) -> Callable[..., Any]:
        def noting(traced: Any, **options: Any) -> Any:
            note(traced.fun_name, traced.jaxpr)
            return lower(traced, **options)

        return noting

    patches.wrap(_private("pjit"), "_pjit_call_impl_python", on_call)
    wrap_lowering(on_lower)


def call_traced(traced: Any, flat_args: Sequence[Any]) -> Any:
    results = _private("pjit").jit_p.bind(*traced._consts, *flat_args, **traced._params)
    return jax.tree.unflatten(traced.out_tree, results)


def argument_types(traced: Any) -> Sequence[Any]:
    return list(traced.jaxpr.in_avals)[len(traced._consts) :]


_DIFFERENTIATION_APIS = {
    "value_and_grad_f": "grad",
    "jacfun": "jacobian",
    "vjp": "vjp",
    "linearize": "linearize",
    "jvp": "jvp",
}


def differentiation_api(code: CodeType) -> str | None:
    """Which of JAX's differentiation functions this code is, if any."""
    if code.co_filename == _private("api").__file__:
        return _DIFFERENTIATION_APIS.get(code.co_name)
    return None


def is_jax_test_utility(code: CodeType) -> bool:
    return code.co_filename.startswith(JAX_FOLDER) and code.co_filename.endswith("test_util.py")


def only_inspects_values(code: CodeType) -> bool:
    """Whether this part of JAX reads concrete values just to pick an equivalent, faster route."""
    return code.co_filename.startswith(JAX_FOLDER) and code.co_name in (
        "power",
        "_is_valid_integer_index_for_slice",
        "_attempt_rewriting_take_via_slice",
    )


# Reading jaxprs


def current_source_info() -> Any:
    return _private("source_info_util").current()


def stack_of(traceback: Any) -> Iterator[tuple[CodeType, int]]:
    """Each frame's code and instruction offset, innermost first."""
    return zip(*traceback.raw_frames(), strict=True)


def starts_jit_trace(code: CodeType) -> bool:
    """Frames beyond this one belong to whichever call happened to fill jit's cache."""
    return code.co_name == "_infer_params" and code.co_filename.startswith(JAX_FOLDER)


def is_staging() -> bool:
    """Whether what runs now goes into a jaxpr. Eager `grad` and `vmap` trace, but do not stage."""
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_name.startswith("trace_to_jaxpr"):
        frame = frame.f_back
    return frame is not None


def scope_names(source_info: Any) -> list[str]:
    return [entry.name for entry in source_info.name_stack.stack]


def sub_jaxprs(primitive: Any, params: dict[str, Any]) -> list[Any]:
    """The jaxprs among a primitive's parameters. A while loop's test comes first."""
    if primitive.name == "while":
        return [params["cond_jaxpr"], params["body_jaxpr"]]
    found: list[Any] = []
    for value in params.values():
        if isinstance(value, _jaxpr_types()):
            found.append(value)
        elif isinstance(value, tuple) and value and isinstance(value[0], _jaxpr_types()):
            found += [item for item in value if isinstance(item, _jaxpr_types())]
    return found


@functools.cache
def _jaxpr_types() -> tuple[type, ...]:
    core = importlib.import_module("jax.extend.core")
    return (core.Jaxpr, core.ClosedJaxpr)


def open_jaxpr(jaxpr: Any) -> tuple[Any, Sequence[Any]]:
    """A jaxpr, closed or not, as its equations' holder and its constants."""
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", ())


def is_literal(atom: Any) -> bool:
    return type(atom).__name__ == "Literal"


def definition_of(jaxpr: Any) -> tuple[str, str]:
    """The name of the traced function, and the file that defines it."""
    name, _, place = (jaxpr.debug_info.func_src_info or "").partition(" at ")
    return name, place.rpartition(":")[0]


def scan_layout(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are loop constants, and how many are the carry."""
    if "num_carry" in params:
        return params["num_consts"], params["num_carry"]
    constants, carry, _ = params["ft_in"].unpack()
    return len(constants), len(carry)


def names_in_policy(policy: Any) -> tuple[str, ...]:
    """What `save_only_these_names` was given, for a policy made before it could be watched."""
    names = getattr(policy, "saveable_names", None)
    if getattr(policy, "__qualname__", "").startswith("save_only_these_names."):
        names = policy.__closure__[0].cell_contents
    return tuple(sorted(map(str, names or ())))


def embeds_constants() -> bool:
    """Whether closed-over arrays become part of the executable, not its arguments."""
    return not jax.config.values.get("jax_use_simplified_jaxpr_constants")
