import functools

import jax
import jax.numpy as jnp
import numpy as np


@functools.partial(jax.jit, static_argnames="rate")
def step(w, rate):
    return w - rate * w


def evaluate(w):
    return jax.jit(lambda x: x @ w)(np.ones(3))  # finding


w = jnp.ones(3)
for i in range(5000):
    w = step(w, 0.1 * 0.9 ** (i // 250))  # finding

for i in range(5000):
    w = step(w, 1.0)
    if (i + 1) % 500 == 0:
        score = evaluate(w)

rate = 0.5
for i in range(1, 1000):
    w = step(w, rate)  # finding
    if i % 100 == 0:
        rate *= 0.9

mean = jax.jit(lambda batch: batch.mean())
for batch in [np.ones(length) for length in [4] * 20 + list(range(5, 20))]:
    mean(batch)  # finding
