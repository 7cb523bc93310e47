"""A program that computes nothing measures the overhead of a call."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def nothing(state):
    return state


state = {"w": jnp.ones((512, 512))}
nothing(state)
start = time.perf_counter()
for _ in range(100):
    nothing(state)
print(time.perf_counter() - start)  # exempt: "computes nothing"
