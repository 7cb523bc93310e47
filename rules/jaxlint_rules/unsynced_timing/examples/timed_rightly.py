import time
import timeit

import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x), x.sum()


x = jnp.ones((256, 256))
start = time.time()
step(x)
print(time.time() - start)  # exempt: "first call"

start = time.time()
x, total = step(x)
print(f"{total:.2f}", time.time() - start)

start = time.time()
result = step(x)
returned = time.time()  # exempt: "timed too"
jax.block_until_ready(result)
print(returned - start, time.time() - start)

print(min(timeit.repeat(lambda: jax.device_get(step(x)), number=5, repeat=2)))

# The few steps still in flight at the end of an epoch hardly matter.
for _ in range(2):
    start = time.time()
    for _ in range(500):
        x, total = step(x)
    print(time.time() - start, total)  # exempt: "feed each other"
