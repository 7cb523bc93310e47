import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
for _ in (n for n in range(20)):
    x = step(x)
    print(x)
while x.sum() > 0:
    x = step(x)
