import time

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
start = time.time()
images = jnp.asarray(np.ones((512, 512))) / 255
print(time.time() - start)
