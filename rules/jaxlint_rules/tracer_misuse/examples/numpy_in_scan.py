import jax
import jax.numpy as jnp
import numpy as np


def advance(x, dt):
    return x + dt * np.sin(x), None  # finding


jax.lax.scan(advance, jnp.ones(3), jnp.full(10, 0.1))
