"""The parts of an equation that analyses use, spelled the same on every version of JAX."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..record import PolicyNames
from . import internals

# Finding the extremes of a larger array would cost more than the rest of its event.
MOST_ELEMENTS_MEASURED = 1 << 18


def plain_params(
    primitive: str, params: dict[str, Any], policies: Mapping[Any, tuple[PolicyNames, ...]]
) -> dict[str, Any]:
    if primitive == "scan":
        constants, carry = internals.scan_layout(params)
        length = params["length"] if isinstance(params["length"], int) else 0
        reverse = bool(params["reverse"])
        return {"constants": constants, "carry": carry, "length": length, "reverse": reverse}
    if primitive == "while":
        return {"test_constants": params["cond_nconsts"], "constants": params["body_nconsts"]}
    if primitive == "remat2":
        policy = params["policy"]
        saves = policy not in (None, jax.checkpoint_policies.nothing_saveable)
        named = policies.get(policy, ()) if isinstance(policy, Hashable) else ()
        if not named and (names := internals.names_in_policy(policy)):
            named = (PolicyNames(None, names, saves=True),)
        return {"differentiated": params["differentiated"], "saves": saves, "policy": named}
    if primitive == "jit":
        flags = enumerate(params.get("donated_invars", ()))
        return {"name": str(params["name"]), "donated": tuple([i for i, flag in flags if flag])}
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
    if primitive in ("split", "unstack"):
        return {"axis": int(params["axis"])}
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
