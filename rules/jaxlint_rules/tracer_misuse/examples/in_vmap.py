import jax
import jax.numpy as jnp


def clip(x):
    while x > 1:  # finding
        x = x / 2
    return x


jax.vmap(clip)(jnp.ones(3))
