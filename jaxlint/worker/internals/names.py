"""The names under which JAX's own functions, and a collective's axes, appear in a jaxpr."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from typing import Any

import jax
import jax.numpy as jnp

from .access import JAX_FOLDER

_SOURCE_FOLDER = os.path.join(JAX_FOLDER, "_src", "")
# Most public functions leave the work to a jit of the same name with an underscore. These do not.
_PUBLIC_NAMES = {"_shuffle": "permutation"}

ELEMENTWISE_JITS = frozenset(
    "_power add allclose arctan2 bitwise_and bitwise_or bitwise_xor equal floor_divide greater "
    "greater_equal hypot isclose less less_equal logaddexp logical_and logical_or logical_xor "
    "maximum minimum multiply not_equal remainder subtract true_divide".split()
)


@functools.cache
def public_function(name: str, file: str) -> str | None:
    """The function of JAX's that a jit with this name, defined in this file, does the work of."""
    if not file.startswith(_SOURCE_FOLDER):
        return None
    parts = file.removeprefix(_SOURCE_FOLDER).removesuffix(".py").split(os.sep)
    if parts[0] == "random" and not name.startswith("_"):
        return None  # The user's jit of a sampler, which holds JAX's own.
    public = _PUBLIC_NAMES.get(name) or name.removeprefix("_reduce").lstrip("_")
    for length in range(len(parts), 0, -1):
        module = ".".join(["jax", *parts[:length]])
        if public in getattr(sys.modules.get(module), "__dict__", ()):
            return f"{module}.{public}"
    return None


def renamed_functions() -> list[str]:
    """Of the functions that rules look for, those whose private half has another name now.

    This only looks in their modules, since tracing them would slow every start.
    """
    expected: dict[str, Any] = {
        "_bernoulli": jax.random.bernoulli,
        "_einsum": jnp.einsum,
        "_power": jnp.power,
        "_randint": jax.random.randint,
        "_shuffle": jax.random.permutation,
        "_uniform": jax.random.uniform,
    }
    homes = {name: inspect.unwrap(f).__globals__ for name, f in expected.items()}
    return [
        expected[name].__name__
        for name, home in homes.items()
        if name not in home or not public_function(name, home["__file__"])
    ]


def mesh_axes(params: dict[str, Any]) -> tuple[str, ...]:
    """The named axes that a collective works over. Numbered ones are those of its operand."""
    axes = params.get("axis_name", params.get("axes"))
    axes = axes if isinstance(axes, tuple | list) else (axes,)
    return tuple([axis for axis in axes if isinstance(axis, str)])
