import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
for _ in range(1000):
    start = time.time()
    x = step(x)
    took = time.time() - start  # finding
    print(took, x)
