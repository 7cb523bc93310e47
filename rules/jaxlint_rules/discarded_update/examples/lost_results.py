from typing import NamedTuple

import jax
import jax.numpy as jnp


def clamp_edges(grid):
    grid = grid.at[0].set(0.0)  # finding


def with_source(grid):
    """The grid, with heat at its centre."""
    return grid.at[2].add(1.0)


def with_edges(grid):
    edged = grid.at[0].set(0.0)  # finding
    edged = grid.at[-1].set(0.0)
    return jnp.abs(edged)


def cleared(grid):
    for i in range(len(grid)):
        result = grid.at[i].set(0.0)  # finding
    return result


@jax.jit
def insert(grid, i):
    return grid.at[i].set(0.0)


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
for i in range(5):
    insert(grid, i)  # finding
last_only = [with_edges(grid), cleared(grid)]
for row in rows:
    row = row.at[0].set(0.0)  # finding
