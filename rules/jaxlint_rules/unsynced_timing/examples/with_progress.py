import time

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
start = time.time()
for i in range(20):
    x = step(x)
    if i == 10:
        print(i)
print(time.time() - start)  # finding
start = time.time()
for i in range(45):
    x = step(x)
    if i % 10 == 9:
        print(x)
print(time.time() - start)
start = time.time()
for _ in range(20):
    x = step(x)
    if x.ndim > 2:
        jax.block_until_ready(x)
print(time.time() - start)  # exempt: "skipped may wait"
