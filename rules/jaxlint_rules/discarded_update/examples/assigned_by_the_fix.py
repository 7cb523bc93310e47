import jax.numpy as jnp

counts = jnp.zeros(3)
counts.at[0].add(1.0)  # finding
print(counts)
