import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def precise_sum(x):
    return x.astype(np.float64).sum()  # finding


total = precise_sum(jnp.array([1e8, 1.0])) + jnp.zeros((), "float64")
