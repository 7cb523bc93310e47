import jax
import jax.numpy as jnp


def advance(u, _):
    return u + 0.01 * jnp.sin(u) * jnp.tanh(u), None


def energy(u):
    return jax.lax.scan(advance, u, length=256)[0].sum()


jax.block_until_ready(jax.jit(jax.grad(energy))(jnp.ones((512, 512))))
