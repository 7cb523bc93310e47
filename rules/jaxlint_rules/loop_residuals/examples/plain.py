import jax
import jax.numpy as jnp


def refine(weights, state):
    return state + jnp.sin(state @ weights) @ weights.T


def loss(weights, state):
    for _ in range(6):  # finding
        state = refine(weights, state)
    return jnp.sum(state**2)


jax.jit(jax.grad(loss))(jnp.ones((8, 1024)), jnp.ones((1 << 18, 8)))
