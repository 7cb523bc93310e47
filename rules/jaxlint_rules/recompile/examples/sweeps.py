import functools

import jax
import numpy as np


@functools.partial(jax.jit, static_argnames="k")
def best(scores, k):
    return jax.lax.top_k(scores, k)[0].mean()


scores = np.ones(32, np.float32)
for k in range(1, 11):
    best(scores, k)

# This size is not chosen: it follows the data.
for words in ["a" * length for length in range(11, 21)]:
    best(scores, len(words))  # finding

square = jax.jit(lambda a: a @ a)
for size in [10, 20, 50, 100, 200, 500, 1000, 2000]:
    square(jax.numpy.ones((size, size)))

layers = [jax.jit(lambda x, gain=gain: x * gain) for gain in range(10)]
for _ in range(100):
    for layer in layers:
        scores = layer(scores)
