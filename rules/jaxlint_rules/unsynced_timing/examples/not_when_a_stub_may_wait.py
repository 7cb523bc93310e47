import time

import jax
import jax.numpy as jnp
import wandb


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
start = time.time()
jax.block_until_ready(wandb.log({"x": step(x)}))
print(time.time() - start)
