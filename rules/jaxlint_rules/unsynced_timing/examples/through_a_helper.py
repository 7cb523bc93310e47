import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
now, invert = lambda: time.time(), jax.jit(jnp.linalg.inv)
invert(x).block_until_ready()
start = now()
invert(x)
print(now() - start)  # finding
