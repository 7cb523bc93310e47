import jax
import jax.numpy as jnp


@jax.jit
def first_row_of_table(x):
    # The table would be 4 GiB, and the compiler never makes it.
    return jnp.exp(x[:, None] - x[None, :])[0]


def decay(state):
    return state * 0.99


first_row_of_table(jnp.ones(32768))

# A result that is written over its argument counts once.
state = jax.jit(decay, donate_argnums=0)(jnp.ones((768, 512, 512)))
del state

# Each array is freed before the next but one is made.
x = jnp.ones((400, 512, 512))
x = jnp.sin(x)
x = jnp.cos(x)
x = jnp.tanh(x)
