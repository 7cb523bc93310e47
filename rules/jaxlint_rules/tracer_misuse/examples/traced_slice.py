import jax
import jax.numpy as jnp


@jax.jit
def prefix_sum(x, length):
    return x[:length].sum()  # finding


prefix_sum(jnp.ones(8), 3)
