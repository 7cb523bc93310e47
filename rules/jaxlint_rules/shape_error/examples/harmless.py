import jax.numpy as jnp

try:
    jnp.ones(3) + jnp.ones(4)
except TypeError as error:
    print("as expected:", error)
