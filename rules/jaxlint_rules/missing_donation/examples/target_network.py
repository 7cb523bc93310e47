"""The old weights are still needed, on some iterations, as the target."""

import jax
import jax.numpy as jnp

step = jax.jit(lambda w, target: w - 0.1 * (w - target))
w, target = jnp.ones((4096, 8192)), jnp.zeros((4096, 8192))
for i in range(1000):
    w = step(w, target)
    if i % 100 == 99:
        target = w
