import jax
import jax.numpy as jnp
import numpy as np


class Settings:
    dtype = np.float64


@jax.jit
def precise_sum(x):
    return x.astype(Settings.dtype).sum()  # finding


total = precise_sum(jnp.array([1e8, 1.0])) + jnp.zeros((), "float64")
