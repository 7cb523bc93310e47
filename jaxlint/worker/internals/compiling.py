"""Lowering one dispatch for a GPU, on abstract inputs."""

from __future__ import annotations

import base64
import contextlib
import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax

from ...shared.record import Body
from ..compiler.requests import Request
from . import kernels
from .access import private
from .execution import real_execution, typeof
from .jaxprs import close_jaxpr, open_jaxpr, sub_jaxprs, with_other_inputs
from .sharding import in_concrete_mesh, is_unspecified, sharding_in_type


def abstract(value: Any) -> Any:
    """What the compiler needs to know of an array."""
    aval = typeof(value)
    sharding = getattr(value, "placement", None)
    if sharding is None and (in_type := sharding_in_type(aval)) and not in_type.mesh.empty:
        sharding = in_type
    return _placed(aval, sharding)


def _placed(aval: Any, sharding: Any) -> Any:
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=sharding, weak_type=aval.weak_type)


def lower(primitive: Any, types: Sequence[Any], params: dict[str, Any]) -> Any:
    """Closed-over arrays have no values to embed, so they become the last arguments."""
    constants: list[Any] = []
    options: dict[str, Any] = {}
    if primitive.name == "jit":
        options["donate_argnums"] = [i for i, is_so in enumerate(params["donated_invars"]) if is_so]
        options["out_shardings"] = [_if_given(sharding) for sharding in params["out_shardings"]]
        types = [
            _placed(kind, _if_given(sharding) or kind.sharding)
            for kind, sharding in zip(types, params["in_shardings"], strict=True)
        ]
        params, constants = _with_constants_as_operands({**params, "compiler_options_kvs": ()})

    def program(*args: Any) -> list[Any]:
        results = primitive.bind(*args, **params)
        return list(results) if primitive.multiple_results else [results]

    # It is given little but a key, and returns many arrays of its own making.
    outputs = open_jaxpr(params["jaxpr"])[0].outvars if primitive.name == "jit" else ()
    made = [getattr(variable.aval, "size", 0) for variable in outputs]
    given = sum(math.prod(kind.shape) for kind in types)
    is_initialiser = len(made) > 2 and 1000 * given < sum(made) and not constants
    with real_execution(), _names_without_stacks(), kernels.lowered_as_kernels(is_initialiser):
        jitted = jax.jit(program, keep_unused=True, **options)
        traced = jitted.trace(*types, *map(abstract, constants))
        return inspect.unwrap(jax.stages.Traced.lower)(traced, lowering_platforms=("cuda",))


@contextlib.contextmanager
def _names_without_stacks() -> Iterator[None]:
    config = private("config")
    with config.traceback_in_locations_limit(0), config.include_full_tracebacks_in_locations(True):
        yield


def tagged(
    primitive: Any, params: dict[str, Any], numbers: Sequence[int], bodies: Sequence[Body]
) -> dict[str, Any]:
    """A copy in which each equation is named for its place in the record, which XLA passes on.

    `numbers` are the positions in `bodies` of the jaxprs among `params`.
    """
    copies: dict[int, Any] = {}

    def in_params(primitive: Any, params: dict[str, Any], numbers: Sequence[int]) -> dict[str, Any]:
        for jaxpr, number in zip(sub_jaxprs(primitive, params), numbers, strict=True):
            if id(jaxpr) not in copies:
                copies[id(jaxpr)] = in_jaxpr(jaxpr, number)
        return {name: replaced(value) for name, value in params.items()}

    def replaced(value: Any) -> Any:
        if isinstance(value, tuple) and any(id(item) in copies for item in value):
            return getattr(value, "_make", tuple)(map(replaced, value))
        return copies.get(id(value), value)

    def in_jaxpr(closed: Any, number: int) -> Any:
        jaxpr, eqns = open_jaxpr(closed)[0], []
        for position, eqn in enumerate(jaxpr.eqns):
            inner = bodies[number].equations[position].bodies
            is_call = bool(inner) and eqn.primitive.name not in kernels.PALLAS
            name = f"{'call' if is_call else 'eqn'}{number}.{position}"
            source = eqn.source_info.replace(
                name_stack=private("source_info_util").new_name_stack(name)
            )
            own = in_params(eqn.primitive, eqn.params, inner) if is_call else eqn.params
            eqns.append(eqn.replace(params=own, source_info=source))
        copy = jaxpr.replace(eqns=eqns)
        return copy if jaxpr is closed else closed.replace(jaxpr=copy)

    return params if primitive.name in kernels.PALLAS else in_params(primitive, params, numbers)


def as_request(
    lowered: Any, number: int, options: dict[str, Any], versions: Mapping[str, str]
) -> Request:
    """`versions` are those of the compiler that is to read it."""
    mlir, module = private("interpreters.mlir"), lowered.compiler_ir()
    kernels.detach_from_libraries(module)
    is_portable = versions["jax"] != jax.__version__
    if is_portable:
        version = mlir.hlo.get_smaller_version(
            mlir.hlo.get_current_version(), versions["stablehlo"]
        )
        serialize = private("lib").xla_client._xla.mlir.serialize_portable_artifact
        keeps_shardy = [True] if private("config").use_shardy_partitioner.value else []
        text = base64.b64encode(serialize(module, version, *keeps_shardy)).decode()
    else:
        text = module.operation.get_asm(enable_debug_info=True)
    given = lowered._lowering.compile_args
    tokens = [False] * len(given["ordered_effects"])
    return Request(
        number,
        text,
        is_portable,
        devices=module.operation.attributes["mhlo.num_partitions"].value,
        uses_shardy=private("config").use_shardy_partitioner.value,
        free_inputs=tokens + list(map(is_unspecified, given["in_shardings"])),
        free_outputs=tokens + list(map(_is_open, given["out_shardings"])),
        options=options,
    )


def _is_open(sharding: Any) -> bool:
    spec = getattr(sharding, "spec", None)
    parts = getattr(spec, "_partitions", spec) or ()
    return is_unspecified(sharding) or jax.sharding.PartitionSpec.UNCONSTRAINED in parts


def leading_parameters(lowered: Any) -> tuple[int, int]:
    """How many parameters, and how many results, JAX puts before the function's own."""
    tokens = len(lowered._lowering.compile_args["ordered_effects"])
    return tokens + len(getattr(lowered._lowering, "const_args", ())), tokens


def placements(lowered: Any, chosen: Sequence[str]) -> list[Any]:
    """The sharding of each result, given those that the compiler chose."""
    given, pxla = lowered._lowering.compile_args, private("interpreters.pxla")
    xla, kinds = private("lib").xla_client, private("sharding_impls")
    asked, avals = given["out_shardings"], given["global_out_avals"]
    chosen = chosen[len(given["ordered_effects"]) :] if len(chosen) > 1 else [*chosen] * len(asked)
    if not chosen:
        return [_if_given(sharding) for sharding in asked]
    devices, found = given.get("device_assignment") or lowered._lowering._device_list, []
    concretize = getattr(pxla, "maybe_concretize_mesh", lambda sharding, _: sharding)
    for sharding, aval, text in zip(asked, avals, chosen, strict=True):
        if _is_open(sharding):
            proto = xla.OpSharding()
            proto.ParseFromString(bytes.fromhex(text))
            sharding = kinds.GSPMDSharding(devices, proto)
            if jax.numpy.issubdtype(aval.dtype, jax.dtypes.extended):
                takes_type = "aval" in inspect.signature(kinds.logical_sharding).parameters
                logical = [aval] if takes_type else [aval.shape, aval.dtype]
                sharding = kinds.logical_sharding(*logical, sharding)
        found.append(concretize(sharding, devices))
    context = given["intermediate_shardings"], given["context_mesh"]
    inputs = given["in_shardings"], found, given["global_in_avals"], avals
    return list(pxla.maybe_recover_user_shardings(*inputs, *context))


@contextlib.contextmanager
def in_mesh(mesh: Any | None) -> Iterator[None]:
    with real_execution(), in_concrete_mesh(mesh):
        yield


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
            added = [core.gensym()(typeof(value)) for value in inner]
            eqn = eqn.replace(invars=[*eqn.invars, *added], params=inner_params)
            variables += added
            constants += inner
        eqns.append(eqn)
    if not constants:
        return params, []
    opened = with_other_inputs(jaxpr, constvars=[], invars=[*jaxpr.invars, *variables], eqns=eqns)
    defaults = {
        "in_shardings": private("sharding_impls").UNSPECIFIED,
        "in_layouts": None,
        "donated_invars": False,
    }
    longer = {name: (*params[name], *[v] * len(constants)) for name, v in defaults.items()}
    return {**params, **longer, "jaxpr": close_jaxpr(opened)}, constants
