import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
start = time.time()
step(x)
time.sleep(max(0, 0.01 - (time.time() - start)))  # exempt: "sleep"

start = time.time()
step(x)
took = time.time() - start  # exempt: "sleep"
if took < 0.01:
    time.sleep(0.01 - took)
