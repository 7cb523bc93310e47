"""Try timeit on this, and pandas, and pallas."""

import contextlib
import time

import jax.numpy as jnp


def fill(x_ref):
    y = x_ref.at[0].set(0.0)  # finding
    y = x_ref.at[1].set(1.0)
    return y + 1


def benchmark(x):
    start = time.perf_counter()
    for i in range(4):
        y = x.at[i].set(0.0)  # exempt: "timed"
    y.block_until_ready()
    return time.perf_counter() - start


x, raises_nothing = fill(jnp.ones(4)), contextlib.nullcontext()
benchmark(x)
with raises_nothing:
    x.at[0].set(0.0)  # finding
with contextlib.suppress(TypeError):
    x.at[0].set(0.0)  # exempt: "error"
