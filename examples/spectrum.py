"""Fit resonances to a spectrum. Run for real, this needs over 16 GiB."""

import jax
import jax.numpy as jnp


def spectrum(poles, grid):
    def add_pole(total, pole):
        return total + jnp.log(grid - pole), None

    total, _ = jax.lax.scan(add_pole, jnp.zeros_like(grid), poles)
    return total


@jax.jit
def gradient(poles, grid):
    return jax.grad(lambda poles: spectrum(poles, grid).mean())(poles)


print(gradient(-jnp.linspace(0.5, 8.0, 2048), jnp.ones((256, 8192))))
