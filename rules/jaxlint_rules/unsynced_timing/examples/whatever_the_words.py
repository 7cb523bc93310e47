import time

import jax
import jax.numpy as jnp

step = jax.jit(lambda x: jnp.tanh(x @ x))

warm_start = time.time()
x = step(jnp.ones((64, 64)))
print(time.time() - warm_start, x)  # exempt: "first call"

launch = time.time()
x = step(x)
print(time.time() - launch, x)  # seconds per dispatch, with no sleep  # finding

trace_start = time.time()
x = jax.jit(jnp.linalg.inv)(x)
print(time.time() - trace_start, x)  # finding
