import functools

import jax
import jax.numpy as jnp
import numpy as np


@functools.partial(jax.jit, static_argnames="phase")
def step(x, phase):
    return x + phase


def advance(x, _):
    return x * 0.5, None


def train(rate):
    update = jax.jit(lambda w: w - rate * w)
    w = jnp.ones(3)
    for _ in range(100):
        w = update(w)
    return w


x = jnp.ones(3)
for i in range(1000):
    x = step(x, phase=i % 5)

for i in range(300):
    jax.jit(jnp.tanh)(step(np.ones(8 * (1 + i % 4), np.float32), phase=0))

for _ in range(50):
    x, _ = jax.lax.scan(advance, x, length=3)

# Each run of a sweep pays for its own step.
for trial in range(20):
    train(0.01 * trial)
