import jax
import jax.numpy as jnp

seen = []
jax.grad(lambda x: seen.append(x) or x)(1.0)
jnp.sin(seen[0])  # finding
