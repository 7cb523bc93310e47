"""XLA's compilers, as the compiling process calls them: on a module, with no JAX function."""

from __future__ import annotations

import base64
import functools
import inspect
import os
import shutil
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..compiler.requests import KERNEL, PARTITIONED_KERNEL, Request
from .access import private


def _client() -> Any:
    return private("lib").xla_client


def described_cards(target_config: str, count: int) -> Sequence[Any]:
    """Devices that can be compiled for, and need no driver."""
    from jax.experimental import topologies

    if not (private("lib").cuda_path or shutil.which("ptxas")):
        raise FileNotFoundError("there is no ptxas")
    description = {"target_config": target_config, "topology": f"1x1x{count}"}
    return topologies.get_topology_desc(platform="cuda", **description).devices  # type: ignore[no-untyped-call,unused-ignore]


@functools.cache
def cpus(count: int) -> Sequence[Any]:
    make = _client().make_cpu_client
    if "num_devices" in inspect.signature(make).parameters:
        return list(make(num_devices=count).devices())
    # XLA reads its flags once, perhaps for a program with fewer devices.
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={max(count, 64)}"
    return list(make().devices())[:count]


def compile_module(
    text: str, devices: Sequence[Any], request: Request, options: dict[str, Any]
) -> Any:
    compiler, options = private("compiler"), dict(options)
    disabled = options.pop("xla_disable_hlo_passes", "")  # An older XLA takes no list as an option.
    settings = compiler.get_compile_options(
        num_replicas=1,
        num_partitions=len(devices),
        device_assignment=np.array([[device.id for device in devices]]),
        env_options_overrides=options,
    )
    build = settings.executable_build_options
    build.debug_options.xla_disable_hlo_passes = disabled
    build.use_shardy_partitioner = request.uses_shardy
    build.allow_spmd_sharding_propagation_to_parameters = request.free_inputs
    build.allow_spmd_sharding_propagation_to_output = request.free_outputs
    mlir = private("interpreters.mlir")
    with mlir.make_ir_context():
        module, on = mlir.ir.Module.parse(text), _client().DeviceList(tuple(devices))
        if not hasattr(compiler, "backend_compile_and_load"):
            return compiler.backend_compile(devices[0].client, module, settings, [])
        return compiler.backend_compile_and_load(devices[0].client, module, on, settings, [])


def text_of(executable: Any) -> str:
    return str(executable.hlo_modules()[0].to_string())


def output_shardings(executable: Any) -> list[str]:
    """Each as a protocol buffer, in hexadecimal."""
    found = executable.get_output_shardings()
    return [sharding.SerializeToString().hex() for sharding in found or ()]


def stablehlo_version() -> str:
    return str(private("interpreters.mlir").hlo.get_current_version())


def from_portable(encoded: str) -> str:
    mlir = private("interpreters.mlir")
    with mlir.make_ir_context():
        module = _client()._xla.mlir.deserialize_portable_artifact(base64.b64decode(encoded))
        return str(module.operation.get_asm(enable_debug_info=True))


def register_kernels() -> None:
    """Nothing is run, so any of the CPU's own handlers can stand for a kernel's."""
    targets = private("lib").lapack._lapack.registrations()
    handler = next(handler for name, handler in targets.items() if name.endswith("_ffi"))
    for name in (KERNEL, PARTITIONED_KERNEL):
        _client().register_custom_call_target(name, handler, platform="cpu", api_version=1)
    register = functools.partial(
        _client().register_custom_call_partitioner,
        name=PARTITIONED_KERNEL,
        prop_user_sharding=lambda sharding, _shape, _key: sharding,
        partition=_partition,
        infer_sharding_from_operands=_like_operands,
        can_side_effecting_have_replicated_sharding=True,
    )
    register()
    private("xla_bridge").register_plugin_callbacks(register)


def _elements(shape: Any, sharding: Any) -> list[tuple[Any, Any]]:
    if not shape.is_tuple():
        return [(shape, sharding)]
    shapes = shape.tuple_shapes()
    return list(zip(shapes, sharding.tuple_elements() * len(shapes), strict=False))


def _partition(shapes: Any, shardings: Any, result: Any, result_sharding: Any, _key: Any) -> Any:
    """The same kernel, on one device's share of each array."""
    mlir = private("interpreters.mlir")

    def local(shape: Any, sharding: Any) -> str:
        piece = sharding.tile(shape)
        aval = jax.core.ShapedArray(piece.dimensions(), piece.numpy_dtype())
        element = mlir.dtype_to_ir_type(aval.dtype)
        return str(mlir.ir.RankedTensorType.get(aval.shape, element))

    with mlir.make_ir_context(), mlir.ir.Location.unknown():
        inputs = list(map(local, shapes, shardings))
        outputs = [local(*pair) for pair in _elements(result, result_sharding)]
        given = [f"%x{index}" for index in range(len(inputs))]
        made = ", ".join(f"%y{index}" for index in range(len(outputs)))
        parameters = ", ".join(map("{}: {}".format, given, inputs))
        module = mlir.ir.Module.parse(f"""
            func.func @main({parameters}) -> ({", ".join(outputs)}) {{
              {made} = stablehlo.custom_call @{KERNEL}({", ".join(given)})
                {{api_version = 4 : i32}} : ({", ".join(inputs)}) -> ({", ".join(outputs)})
              return {made} : {", ".join(outputs)}
            }}""")
        return mlir.module_to_bytecode(module), shardings, result_sharding


def _like_operands(shapes: Any, shardings: Any, result: Any, _key: Any) -> Any:
    """Where there is no sharding rule, a result is split like an operand of its shape."""
    kind = _client().HloSharding
    known = {s.dimensions(): sharding for s, sharding in zip(shapes, shardings, strict=True)}
    found = [
        known.get(shape.dimensions()) or kind.replicate()
        for shape in (result.tuple_shapes() if result.is_tuple() else [result])
    ]
    return kind.tuple_sharding(result, found) if result.is_tuple() else found[0]
