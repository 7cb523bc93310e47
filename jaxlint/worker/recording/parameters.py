"""An equation's parameters and known values, as plain data."""

from __future__ import annotations

import enum
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...shared.record import PolicyNames
from .. import internals
from .array_types import Shardings, dtype_name, plain_spec

# Finding the extremes of a larger array would cost more than the rest of its event.
MOST_ELEMENTS_MEASURED = 1 << 18

Policies = Mapping[Any, tuple[PolicyNames, ...]]
_SCALARS = frozenset({type(None), bool, int, float, str})
_NOT_PLAIN = object()


class Parameters:
    def __init__(self, policies: Policies, shardings: Shardings) -> None:
        self._policies, self._shardings = policies, shardings
        self._known: dict[Hashable, dict[str, Any]] = {}

    def read(self, primitive: str, params: dict[str, Any]) -> dict[str, Any]:
        """All but those that hold code or arrays. Equal ones are one object, to be sent once."""
        found = {k: plain for k, v in params.items() if (plain := self._plain(v)) is not _NOT_PLAIN}
        found.update(_derived_params(primitive, params, self._policies))
        if axes := internals.mesh_axes(params):
            found["mesh_axes"] = axes
        return self._known.setdefault((primitive, *found.items()), found)

    def _plain(self, value: Any) -> Any:
        """Enums and dtypes go by name, and a named tuple becomes (field, value) pairs."""
        if type(value) in _SCALARS:
            return value
        if isinstance(value, tuple | list | set | frozenset):
            items = tuple(
                value if _SCALARS.issuperset(map(type, value)) else map(self._plain, value)
            )
            if _NOT_PLAIN in items:
                return _NOT_PLAIN
            if isinstance(value, set | frozenset):
                return tuple(sorted(items, key=repr))
            return (
                tuple(zip(value._fields, items, strict=True))
                if hasattr(value, "_fields")
                else items
            )
        if isinstance(value, np.dtype) or internals.is_extended_dtype(value):
            return dtype_name(value)
        if isinstance(value, enum.Enum):
            return value.name
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str | int | float):  # JAX has subclasses of its own.
            return next(kind(value) for kind in (str, bool, int, float) if isinstance(value, kind))
        if isinstance(value, jax.sharding.Sharding):
            return self._shardings.sharding(value)
        if isinstance(value, jax.sharding.Mesh | jax.sharding.AbstractMesh):
            return self._shardings.mesh(value)
        if isinstance(value, jax.sharding.PartitionSpec):
            return plain_spec(value)
        return None if internals.is_unspecified(value) else _NOT_PLAIN


def _derived_params(primitive: str, params: dict[str, Any], policies: Policies) -> dict[str, Any]:
    """What versions of JAX spell differently, or that takes JAX to work out."""
    if primitive == "scan":
        constants, carry = internals.scan_layout(params)
        length = params["length"] if isinstance(params["length"], int) else 0
        return {"constants": constants, "carry": carry, "length": length}
    if primitive == "while":
        return {"test_constants": params["cond_nconsts"], "constants": params["body_nconsts"]}
    if primitive == "remat2":
        policy = params["policy"]
        saves = policy not in (None, jax.checkpoint_policies.nothing_saveable)
        named = policies.get(policy, ()) if isinstance(policy, Hashable) else ()
        if not named and (names := internals.names_in_policy(policy)):
            named = (PolicyNames(None, names, saves=True),)
        return {"saves": saves, "policy": named}
    if primitive == "jit":
        name, flags = str(params["name"]), enumerate(params.get("donated_invars", ()))
        found = {"name": name, "donated": tuple([i for i, flag in flags if flag])}
        _, file = internals.definition_of(internals.open_jaxpr(params["jaxpr"])[0])
        function = internals.public_function(name, file)
        return {**found, "function": function} if function else found
    if primitive == "name":
        return {"name": str(params["name"])}
    if primitive == "dot_general":
        return {"contracting": _sizes(params["dimension_numbers"][0][0])}
    if primitive == "conv_general_dilated":
        return {
            "kernel_output_axis": int(params["dimension_numbers"].rhs_spec[0]),
            "input_dilation": math.prod(_sizes(params["lhs_dilation"])),
        }
    if primitive == "integer_pow":
        return {"exponent": int(params["y"])}
    if primitive == "slice":
        return {"start": _sizes(params["start_indices"]), "step": _sizes(params["strides"] or ())}
    if primitive in ("concatenate", "iota"):
        return {"axis": int(params["dimension"])}
    if primitive == "gather":
        return {"axes": _sizes(params["dimension_numbers"].start_index_map)}
    if primitive.startswith("scatter") and "dimension_numbers" in params:
        return {"axes": _sizes(params["dimension_numbers"].scatter_dims_to_operand_dims)}
    return {}


def bounds_of(value: Any) -> tuple[float, float] | None:
    """The least and greatest element of a Python or NumPy value. Infinite if they are unknown."""
    if isinstance(value, int | float):
        return (number := float(value)), number
    if not isinstance(value := internals.host_value(value), np.ndarray | np.generic):
        return None
    is_real = value.dtype.kind in "biuf" or jnp.issubdtype(value.dtype, np.floating)
    if is_real and value.size == 1:
        return (number := float(np.asarray(value).item())), number
    # Strides of zero mark an array whose values the dry run made up.
    if (
        value.dtype.kind in "iuf"
        and 0 < value.size <= MOST_ELEMENTS_MEASURED
        and all(value.strides)
    ):
        return float(np.asarray(value).min()), float(np.asarray(value).max())
    return -math.inf, math.inf


def _sizes(sizes: Iterable[Any]) -> tuple[int, ...]:
    return tuple([int(n) if isinstance(n, int | np.integer) else 0 for n in sizes])
