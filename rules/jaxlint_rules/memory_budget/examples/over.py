import jax
import jax.numpy as jnp


@jax.jit
def attend(q, k, v):
    scores = q @ k.T  # finding
    return scores @ v


def histogram(samples, edges):
    below = samples[:, None] < edges  # finding
    return below.any(axis=0)


q = jnp.ones((32768, 64))
attend(q, q, q)
histogram(jnp.ones(1 << 20), jnp.ones(2048))
