import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
last = time.time()
for _ in range(100):
    previous, x = x, step(x)
    previous.block_until_ready()
    now = time.time()  # exempt: "the one before"
    print(now - last)
    last = now
