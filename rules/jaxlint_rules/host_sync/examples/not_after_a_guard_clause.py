import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
for i in range(500):
    x = step(x)
    if i > 2 and i % 100:
        continue
    print(x)
