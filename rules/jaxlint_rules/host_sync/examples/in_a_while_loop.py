import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()


class meter:
    record = id


n = 0
while n < 500:
    x, n = step(x), n + 1
    meter.record(float(x[0, 0]))  # finding
