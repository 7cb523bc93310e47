"""Record a function whose callers are unknown, and may or may not compile it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax


def trace(function: Callable[..., Any], arguments: Any) -> Any:
    """The jaxpr of `function(*arguments)`. Only `ShapeDtypeStruct`s are inputs."""
    leaves, structure = jax.tree.flatten(arguments)

    def call(*arrays: Any) -> list[Any]:
        supply = iter(arrays)
        filled = [next(supply) if _is_array(leaf) else leaf for leaf in leaves]
        results = function(*jax.tree.unflatten(structure, filled))
        return [leaf for leaf in jax.tree.leaves(results) if isinstance(leaf, jax.Array)]

    return jax.make_jaxpr(call)(*filter(_is_array, leaves))


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.ShapeDtypeStruct)
