import jax
import jax.numpy as jnp

step = jax.pmap(lambda x: x * 0.99)
x = jnp.ones((1, 3))
for _ in range(400):
    x = step(x)
    if jnp.isnan(x).any():  # finding
        raise ValueError("diverged")
