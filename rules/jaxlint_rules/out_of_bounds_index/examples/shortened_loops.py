"""Indices that stay in range, in loops that the dry run shortens."""

import jax
import jax.numpy as jnp

# Leaves early.
step = jax.jit(lambda w: w * 0.9)
w = jnp.ones(())
losses = jnp.zeros(100)
for i in range(500):
    w = step(w)
    losses = losses.at[i].set(w)
    if i + 1 >= 100:
        break

# Offset set on some iterations.
step = jax.jit(lambda w: w * 0.9)
w = jnp.ones(())
ring = jnp.zeros(64)
for i in range(1000):
    if i % 64 == 0:
        start = i
    w = step(w)
    ring = ring.at[i - start].set(w)
