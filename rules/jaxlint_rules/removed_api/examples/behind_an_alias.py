import jax.numpy as jnp

backends = {"jax": jnp}
print(backends["jax"].product(jnp.ones(3)))  # finding: "`jax.numpy.product`"
