import timeit

import jax
import jax.numpy as jnp

step = jax.jit(lambda w: w * 0.9)
w = jnp.ones(())
seconds = timeit.timeit(lambda: step(w), number=1)  # exempt: "first call"
