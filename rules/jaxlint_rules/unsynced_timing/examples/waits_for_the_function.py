import time

import jax
import jax.numpy as jnp


@jax.jit
def square(x):
    return x @ x


x = jnp.ones((512, 512))
square(x).block_until_ready()

start = time.perf_counter()
jax.block_until_ready(square)(x)  # finding
print(time.perf_counter() - start)
