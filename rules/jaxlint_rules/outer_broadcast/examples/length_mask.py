"""The number of rows only happens to equal their length."""

import jax.numpy as jnp

lengths = (jnp.ones((32, 32), int) > 0).sum(-1, keepdims=True)
print(((jnp.arange(32) < lengths) * jnp.ones((32, 32))).mean())  # exempt: "positions"
