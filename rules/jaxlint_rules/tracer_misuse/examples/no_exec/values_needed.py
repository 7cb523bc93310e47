import functools

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def branches(x):
    norm = jnp.linalg.norm(x)
    if norm > 1:  # finding
        return x / norm
    return x


@functools.partial(jax.jit, static_argnames="n")
def converts(x, n, mask, limit=3):
    if n > 1 and x.shape[0] > 1:
        x = x * int(n) * float(limit)
    if mask is None or limit > 2:
        x = x * np.sqrt(len(x))
    return np.exp(x)  # finding
