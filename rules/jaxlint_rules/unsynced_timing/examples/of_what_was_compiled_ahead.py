import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
start = time.time()
ready = step.lower(x).compile()
print(time.time() - start)
start = time.time()
ready(x)
print(time.time() - start)  # finding
