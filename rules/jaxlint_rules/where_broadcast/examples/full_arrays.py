import jax
import jax.numpy as jnp
import numpy as onp


@jax.jit
def masked(logits, keep):
    floor = -1e9 * onp.ones(logits.shape)
    return jnp.where(keep, logits, floor)  # finding: 128


@jax.jit
def clipped(x):
    return jnp.where(x > 6, onp.full(x.shape, 6.0, onp.float32), x)  # finding: 16GiB


masked(jnp.ones((4, 8)), jnp.ones((4, 8), bool))
clipped(jnp.ones((2**16, 2**16)))
image = jnp.ones((1024, 1024))
jnp.where(image > 0, image, onp.zeros_like(image))  # finding: 4MiB
