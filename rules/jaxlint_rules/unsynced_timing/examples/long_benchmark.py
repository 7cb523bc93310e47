import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()


def benchmark(function, clock=time.perf_counter):
    start = clock()
    for _ in range(1000):
        function(x)
    return clock() - start  # finding


benchmark(step)
