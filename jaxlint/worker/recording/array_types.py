"""JAX's types, shardings and meshes, as the record has them."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from ...shared.record import ArrayType, Mesh, PartitionSpec, Sharding
from .. import internals

_SHORT_DTYPES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}


def array_type(array: Any) -> ArrayType:
    """The type of anything with a shape and a dtype, unplaced. Symbolic sizes count as 0."""
    if not hasattr(array, "dtype"):
        return ArrayType("token", (), 0)
    shape = tuple(int(n) if isinstance(n, int | np.integer) else 0 for n in array.shape)
    nbytes = math.prod(shape) * getattr(array.dtype, "itemsize", 0)
    return ArrayType(dtype_name(array.dtype), shape, nbytes)


@functools.cache
def dtype_name(dtype: Any) -> str:
    name = "float0" if dtype == jax.dtypes.float0 else str(dtype)
    for long, short in _SHORT_DTYPES.items():
        if name.startswith(long):
            return short + name.removeprefix(long)
    return name


def plain_spec(spec: Any) -> PartitionSpec:
    def axes(part: Any) -> tuple[str, ...] | None:
        if part is jax.sharding.PartitionSpec.UNCONSTRAINED:
            return None
        return () if part is None else tuple(map(str, part if isinstance(part, tuple) else [part]))

    partitions, *sets = internals.parts_of_spec(spec)
    unreduced, reduced = (tuple(sorted(map(str, names))) for names in sets)
    return PartitionSpec(tuple(map(axes, partitions)), unreduced, reduced)


class Shardings:
    """Converts each one once, and lists the meshes that it meets."""

    def __init__(self) -> None:
        self.meshes: dict[Mesh, None] = {}
        self._known: dict[Any, Sharding] = {}

    def mesh(self, mesh: Any) -> Mesh | None:
        if mesh is None or mesh.empty:
            return None
        types = internals.axis_types(mesh)
        plain = Mesh(tuple(map(str, mesh.axis_names)), tuple(map(int, mesh.axis_sizes)), types)
        self.meshes[plain] = None
        return plain

    def sharding(self, sharding: Any) -> Sharding:
        if sharding not in self._known:
            mesh = self.mesh(getattr(sharding, "mesh", None))
            spec = plain_spec(sharding.spec) if mesh else PartitionSpec()
            self._known[sharding] = Sharding(mesh, spec, internals.memory_kind_of(sharding))
        return self._known[sharding]

    def placed(self, unplaced: ArrayType, sharding: Any, memory_kind: str) -> ArrayType:
        """A concrete sharding knows its memory kind better than the type does."""
        if sharding is None:
            return unplaced
        plain = self.sharding(sharding)
        on_mesh = plain if plain.mesh else None
        return replace(unplaced, sharding=on_mesh, memory_kind=plain.memory_kind or memory_kind)
