from typing import NamedTuple

import jax
import jax.numpy as jnp


def clamp_edges(grid):
    grid = grid.at[0].set(0.0)  # finding


def with_source(grid):
    """The grid, with heat at its centre."""
    return grid.at[2].add(1.0)


class Buffer(NamedTuple):
    items: jax.Array

    def push(self, item):
        return self._replace(items=self.items.at[0].set(item))


buffer = Buffer(jnp.ones(2))
buffer.push(0.0)  # finding
grid, rows = jnp.ones(5), [jnp.ones(2), jnp.ones(2)]
clamp_edges(grid)
with_source(grid)  # finding
jax.tree.map(lambda leaf: leaf.at[0].set(0.0), {"grid": grid})  # finding
for row in rows:
    row = row.at[0].set(0.0)  # finding
