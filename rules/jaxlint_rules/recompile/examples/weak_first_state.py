import jax
import jax.numpy as jnp


@jax.jit
def step(w, x):
    return w - 0.1 * jax.grad(lambda w: jnp.mean((w * x - 1.0) ** 2))(w) * x.mean()


w = 0.0
for _ in range(20):
    w = step(w, jnp.arange(4.0))  # finding
