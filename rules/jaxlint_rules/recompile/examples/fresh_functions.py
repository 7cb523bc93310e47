import functools

import jax
import jax.numpy as jnp
import numpy as np


def loss(w, scale):
    return jnp.sum((scale * w - 1.0) ** 2)


w = jnp.zeros(3)
for _ in range(200):
    w -= 0.1 * jax.jit(jax.grad(loss))(w, 2.0)  # finding

for scale in np.linspace(1.0, 2.0, 10):
    scaled = jax.jit(functools.partial(loss, scale=scale))  # finding
    scaled(w)

for _ in range(10):
    jax.pmap(lambda row: row * 2)(w[None])  # finding

angle = np.float32(1.0)
for _ in range(10):
    angle -= jax.jit(jax.grad(jnp.sin))(angle)  # finding
