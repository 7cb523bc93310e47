import jax
import jax.numpy as jnp

jax.jit(lambda n: jnp.zeros(n))(3)  # finding
