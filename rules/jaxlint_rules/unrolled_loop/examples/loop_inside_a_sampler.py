import jax
import jax.numpy as jnp

print(jax.random.multinomial(jax.random.key(0), 9, jnp.ones(4) / 4))
