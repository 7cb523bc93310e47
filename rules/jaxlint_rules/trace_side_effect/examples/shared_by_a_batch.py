import jax
import jax.numpy as jnp
import scipy.stats

jax.vmap(lambda x: x + scipy.stats.norm.rvs())(jnp.ones(3))  # finding
jax.vmap(lambda x: x + scipy.stats.norm.rvs(random_state=0))(jnp.ones(3))
