import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
start = time.time()
y = step(x)
y.block_until_ready  # finding
print(time.time() - start)
