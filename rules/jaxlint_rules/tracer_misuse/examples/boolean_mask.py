import jax
import jax.numpy as jnp


@jax.jit
def masked_loss(errors, labels):
    return errors[labels >= 0].mean()  # finding


masked_loss(jnp.ones(4), jnp.array([0, 1, -1, 2]))
