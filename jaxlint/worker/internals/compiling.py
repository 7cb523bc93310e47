"""Compiling one dispatch on abstract inputs."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from .access import private
from .execution import real_execution, typeof
from .jaxprs import embeds_constants, open_jaxpr

# Passes that only the CPU has, and that would give a wrong idea of any other backend.
_DISABLED_PASSES = (
    # It drops a checkpoint's barrier early, and the recomputation is then undone.
    "cse_barrier_expander",
    # These hand whole subgraphs to a library, whose buffers XLA does not count.
    "dot-library-rewriter",
    "library-rewriter",
)


def abstract(value: Any) -> Any:
    """What the compiler needs to know of an array."""
    aval = typeof(value)
    sharding = getattr(value, "placement", None)
    if sharding is None and not aval.sharding.mesh.empty:
        sharding = aval.sharding
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=sharding, weak_type=aval.weak_type)


def lower(primitive: Any, types: Sequence[Any], params: dict[str, Any]) -> Any:
    """Closed-over arrays have no values to embed, so they become the last arguments."""
    constants: list[Any] = []
    options: dict[str, Any] = {}
    if primitive.name == "jit":
        options["donate_argnums"] = [i for i, is_so in enumerate(params["donated_invars"]) if is_so]
        options["out_shardings"] = [_if_given(sharding) for sharding in params["out_shardings"]]
        types = [
            kind.update(sharding=_if_given(sharding) or kind.sharding)
            for kind, sharding in zip(types, params["in_shardings"], strict=True)
        ]
        if embeds_constants():
            params, constants = _with_constants_as_operands(params)

    def program(*args: Any) -> list[Any]:
        results = primitive.bind(*args, **params)
        return list(results) if primitive.multiple_results else [results]

    with real_execution():
        jitted = jax.jit(program, keep_unused=True, **options)
        traced = jitted.trace(*types, *map(abstract, constants))
        return inspect.unwrap(jax.stages.Traced.lower)(traced)


@contextlib.contextmanager
def in_mesh(mesh: Any | None) -> Iterator[None]:
    with real_execution(), jax.set_mesh(mesh) if mesh else contextlib.nullcontext():
        yield


def compile_lowered(lowered: Any) -> Any:
    return lowered.compile({"xla_disable_hlo_passes": ",".join(_DISABLED_PASSES)})


def as_dispatch(closed: Any) -> tuple[Any, dict[str, Any]]:
    """A traced function as one call of jit. If it is one already, its own options hold."""
    jaxpr, _ = open_jaxpr(closed)
    calls = [e for e in jaxpr.eqns if e.primitive.name == "jit" and len(jaxpr.eqns) == 1]
    if not calls or (calls[0].invars, calls[0].outvars) != (jaxpr.invars, jaxpr.outvars):
        compiled = jax.jit(private("core").jaxpr_as_fun(closed))
        calls = jax.make_jaxpr(compiled)(*closed.in_avals).eqns
    return calls[0].primitive, calls[0].params


def _if_given(sharding: Any) -> Any | None:
    return sharding if isinstance(sharding, jax.sharding.Sharding) else None


def _with_constants_as_operands(params: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """A jit's parameters, with its constants and those of the jits that it calls moved out."""
    core = private("core")
    jaxpr, own = open_jaxpr(params["jaxpr"])
    variables, constants, eqns = list(jaxpr.constvars), list(own), []
    for eqn in jaxpr.eqns:
        if eqn.primitive.name == "jit":
            inner_params, inner = _with_constants_as_operands(eqn.params)
            added = [core.Var(typeof(value)) for value in inner]
            eqn = eqn.replace(invars=[*eqn.invars, *added], params=inner_params)
            variables += added
            constants += inner
        eqns.append(eqn)
    if not constants:
        return params, []
    opened = jaxpr.replace(constvars=[], invars=[*jaxpr.invars, *variables], eqns=eqns)
    defaults = {
        "in_shardings": private("sharding_impls").UNSPECIFIED,
        "in_layouts": None,
        "donated_invars": False,
    }
    longer = {name: (*params[name], *[v] * len(constants)) for name, v in defaults.items()}
    return {**params, **longer, "jaxpr": core.ClosedJaxpr(opened, ())}, constants
