"""The copy is made on iterations that the dry run may skip."""

import jax
import jax.numpy as jnp

step = jax.jit(lambda w: w * 0.9, donate_argnums=0)
best = w = jnp.ones(4)
for i in range(1, 1051):
    w = step(w)
    if i % 100 == 0:
        best = jnp.copy(w)
print(best + 1)
