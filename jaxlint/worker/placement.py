"""Work out which devices would hold an array, and how it would be split among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from . import internals, patches
from .arrays import ShapeOnlyArray, new_array
from .hollow import is_hollow
from .patches import Function


def install() -> None:
    """Some functions of JAX place buffers themselves, with no primitive."""
    internals.wrap_full(_full)
    internals.wrap_put_of_shards(_put_of_shards)
    patches.wrap(jax, "make_array_from_single_device_arrays", _from_single_device_arrays)


def of_result(requested: Any, aval: Any, operands: Sequence[Any]) -> Any | None:
    """The sharding of a primitive's result. None if it is not committed to any device."""
    if (explicit := _concrete(requested)) is not None:
        return explicit
    if not hasattr(aval, "sharding"):
        return None
    placed = [x for x in operands if isinstance(x, ShapeOnlyArray) and x.placement is not None]
    is_asked = isinstance(requested, jax.NamedSharding)
    # The compiler would choose. An operand of the same shape is the best guide without it.
    for operand in () if is_asked else placed:
        if (operand.shape, operand.aval.sharding) == (aval.shape, aval.sharding):
            return operand.placement
    wanted = requested if is_asked else aval.sharding
    meshes = [getattr(operand.placement, "mesh", None) for operand in placed]
    for mesh in filter(None, [internals.concrete_mesh(), *meshes]):
        if wanted.mesh.empty or mesh.abstract_mesh == wanted.mesh:
            return jax.NamedSharding(mesh, wanted.spec)
        if mesh.shape_tuple == wanted.mesh.shape_tuple:  # As within `auto_axes`.
            retyped = jax.sharding.Mesh(mesh.devices, mesh.axis_names, wanted.mesh.axis_types)
            return jax.NamedSharding(retyped, wanted.spec)
    return placed[0].placement if placed and not any(meshes) else None


def _concrete(request: Any) -> Any | None:
    if isinstance(request, internals.format_type()):
        request = request.sharding
    if isinstance(request, jax.Device):
        return jax.sharding.SingleDeviceSharding(request)
    is_abstract = isinstance(getattr(request, "mesh", None), jax.sharding.AbstractMesh)
    return request if isinstance(request, jax.sharding.Sharding) and not is_abstract else None


def _full(full: Function) -> Function:
    def placed(*args: Any, sharding: Any = None, **kwargs: Any) -> Any:
        result = full(*args, sharding=sharding, **kwargs)
        if isinstance(result, ShapeOnlyArray) and _concrete(sharding) is not None:
            result.place(sharding)
        return result

    return placed


def _put_of_shards(put: Function) -> Function:
    def assembled(aval: Any, sharding: Any, shards: Any, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(shard, ShapeOnlyArray) or is_hollow(shard) for shard in shards):
            return jax.device_put(new_array(aval.shape, aval.dtype), sharding)
        return put(aval, sharding, shards, *args, **kwargs)

    return assembled


def _from_single_device_arrays(make: Function) -> Function:
    def assembled(shape: Any, sharding: Any, arrays: Any, **kwargs: Any) -> Any:
        if any(isinstance(shard, ShapeOnlyArray) for shard in arrays):
            return jax.device_put(new_array(shape, arrays[0].dtype), sharding)
        return make(shape, sharding, arrays, **kwargs)

    return assembled
