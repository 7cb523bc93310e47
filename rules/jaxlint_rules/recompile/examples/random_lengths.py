"""Lengths that repeat now and then still recompile."""

import jax
import jax.numpy as jnp
import numpy as np

lengths, step, w = np.random.default_rng(0), jax.jit(lambda w, x: w - x.mean(0)), jnp.ones(4)
for _ in range(500):
    w = step(w, np.ones((lengths.integers(5, 200), 4), "float32"))  # finding
