"""Work out which devices would hold an array, and how it would be split among them."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np

from .. import internals, patches, run_state
from ..patches import Function
from .shape_only import ShapeOnlyArray, new_array
from .shape_only_numpy import is_shape_only

# These hand back their operand's own buffers, if it is already where it should be.
MOVES = frozenset(
    {
        "device_put",
        "stage",
        "reshard",
        "sharding_constraint",
        "host_local_array_to_global_array",
        "global_array_to_host_local_array",
    }
)
_FILLS = ("broadcast_in_dim", "empty")
# Where JAX would make a filled array, one shard at a time.
_fill_at: ContextVar[Any] = ContextVar("fill_at", default=None)


def install() -> None:
    """Some functions of JAX place buffers themselves, with no primitive."""
    internals.wrap_full(_full)
    internals.wrap_put_of_shards(_put_of_shards)
    patches.wrap(jax, "make_array_from_single_device_arrays", _from_single_device_arrays)


def place_results(
    results: Sequence[ShapeOnlyArray], primitive: Any, params: dict[str, Any], operands: Any
) -> None:
    requested = internals.requested_shardings(primitive, params) or [None] * len(results)
    if primitive.name in _FILLS and _fill_at.get() is not None:
        requested = [_fill_at.get()]
    for result, request in zip(results, requested, strict=True):
        if (sharding := concrete(request)) is not None:
            result.place(sharding)
        else:
            likeliest = _likeliest(request, result.aval, operands)
            result.placement = _in_memory_of(result.aval, likeliest)


def is_chosen_by_compiler(primitive: Any) -> bool:
    """Whether it is the compiler that decides where the results go."""
    return primitive.name not in MOVES and _fill_at.get() is None


def is_on_host(array: ShapeOnlyArray) -> bool:
    if array.placement:
        return internals.memory_kind_of(array.placement) != "device"
    return internals.memory_kind(array.aval) != "device"


def concrete(request: Any) -> Any | None:
    """The sharding that a request names, if it names devices."""
    if isinstance(request, internals.format_type()):
        request = request.sharding
    if isinstance(request, jax.Device):
        return jax.sharding.SingleDeviceSharding(request)
    is_abstract = isinstance(getattr(request, "mesh", None), jax.sharding.AbstractMesh)
    return request if isinstance(request, jax.sharding.Sharding) and not is_abstract else None


def _in_memory_of(aval: Any, sharding: Any | None) -> Any | None:
    kind = internals.memory_kind(aval)
    if sharding is None or (internals.memory_kind_of(sharding) == "device") == (kind == "device"):
        return sharding
    return sharding.with_memory_kind(kind)


def _likeliest(requested: Any, aval: Any, operands: Sequence[Any]) -> Any | None:
    """None if it is not committed to any device."""
    if not hasattr(aval, "shape"):
        return None
    in_type = internals.sharding_in_type(aval)
    placed = [x for x in operands if isinstance(x, ShapeOnlyArray) and x.placement is not None]
    is_asked = isinstance(requested, jax.NamedSharding)
    # The compiler would choose. An operand of the same shape is the best guide without it.
    for operand in () if is_asked else placed:
        if (operand.shape, internals.sharding_in_type(operand.aval)) == (aval.shape, in_type):
            return operand.placement
    wanted = requested if is_asked else in_type
    meshes = [getattr(operand.placement, "mesh", None) for operand in placed]
    for mesh in filter(None, [internals.concrete_mesh(), *meshes]):
        if wanted is None:
            return jax.NamedSharding(mesh, jax.sharding.PartitionSpec())
        if wanted.mesh.empty or mesh.abstract_mesh == wanted.mesh:
            return jax.NamedSharding(mesh, wanted.spec)
        if mesh.shape_tuple == wanted.mesh.shape_tuple:  # As within `auto_axes`.
            retyped = jax.sharding.Mesh(mesh.devices, mesh.axis_names, wanted.mesh.axis_types)
            return jax.NamedSharding(retyped, wanted.spec)
    return placed[0].placement if placed and not any(meshes) else None


def _full(full: Function) -> Function:
    def placed(*args: Any, sharding: Any = None, **kwargs: Any) -> Any:
        before = _fill_at.set(concrete(sharding))
        try:
            result = full(*args, sharding=sharding, **kwargs)
        finally:
            _fill_at.reset(before)
        if isinstance(result, ShapeOnlyArray) and concrete(sharding) is not None:
            result.place(sharding)
        return result

    return placed


def _put_of_shards(put: Function) -> Function:
    def assembled(aval: Any, sharding: Any, shards: Any, *args: Any, **kwargs: Any) -> Any:
        if internals.is_executing() or internals.is_tracing():
            return put(aval, sharding, shards, *args, **kwargs)
        if any(isinstance(shard, ShapeOnlyArray) or is_shape_only(shard) for shard in shards):
            return _assembled(aval.shape, aval.dtype, sharding, shards)
        # A real array would not be followed until it is freed. Its values are still known.
        with internals.real_execution():
            whole = np.asarray(put(aval, sharding, shards, *args, **kwargs))
        return jax.device_put(whole, sharding)

    return assembled


def _from_single_device_arrays(make: Function) -> Function:
    def assembled(shape: Any, sharding: Any, arrays: Any, **kwargs: Any) -> Any:
        if any(isinstance(shard, ShapeOnlyArray) for shard in arrays):
            return _assembled(shape, arrays[0].dtype, sharding, arrays)
        return make(shape, sharding, arrays, **kwargs)

    return assembled


def _assembled(shape: Any, dtype: Any, sharding: Any, shards: Sequence[Any]) -> Any:
    """A shard that is on its device already is not copied."""
    array = new_array(shape, dtype)
    array.place(sharding)
    own = [shard for shard in shards if isinstance(shard, ShapeOnlyArray)]
    if {device for shard in own for device in shard.devices()} == sharding.device_set:
        run_state.current.on_share(array, own)
    return jax.device_put(array, sharding)
