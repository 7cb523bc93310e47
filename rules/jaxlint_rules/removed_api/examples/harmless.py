from __future__ import annotations

import contextlib

import jax
import jax.numpy as jnp
import numpy as np

try:
    from jax import linear_util
except ImportError:
    linear_util = None
assert linear_util is None

try:
    from jax.tree_util import tree_leaves
except ImportError:
    from jax import tree_leaves

with contextlib.suppress(AttributeError):
    jax.config.update("jax_array", True)

tree_map = jax.tree_map if hasattr(jax, "tree_map") else jax.tree.map
assert tree_map is jax.tree.map

if jax.__version_info__ < (0, 4, 16):
    print(jnp.product(jnp.ones(2)))


def flatten(tree: jnp.DeviceArray):
    if hasattr(jax, "tree"):
        return jax.tree.flatten(tree)
    return jax.tree_flatten(tree)


def with_another_library(jnp):
    return jnp.clip(np.ones(3), a_min=0, a_max=1)


jax.tree_structure = jax.tree.structure
print(flatten(jnp.ones(3)), jax.tree_structure(tree_leaves([1])), with_another_library(np))
