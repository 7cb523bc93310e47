import jax
import jax.numpy as jnp

if jnp.ones((2048, 2048)).sum() > 0:
    pass
else:
    jax.jit(lambda *xs: float(xs[0]))(1.0)  # finding
