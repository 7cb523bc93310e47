import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
for _ in range(500):
    start = time.time()
    x = step(x)
    print(x)
    print(time.time() - start)
