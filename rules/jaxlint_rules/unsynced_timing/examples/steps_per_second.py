import time

import jax
import jax.numpy as jnp

step = jax.jit(lambda w: (jnp.tanh(w @ w), w.sum()))
w, loss = jax.block_until_ready(step(jnp.eye(64)))

before = time.time()
for i in range(10_000):
    w, loss = step(w)
    if i % 50 == 0:
        rate = 50 / (time.time() - before)  # exempt: "the one before"
        before = time.time()
        print(rate, float(loss))

before = time.time()
for i in range(1, 10_000):
    w, loss = step(w)
    if i % 100 == 0:
        now = time.time()  # exempt
        print(100 / (now - before), loss)
        before = now
