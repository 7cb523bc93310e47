import jax
import jax.numpy as jnp
from flax import nnx


class Cache(nnx.Module):
    def __init__(self):
        self.keys = nnx.Variable(jnp.zeros((4, 2)))

    def write(self, position, key):
        self.keys[...].at[position].set(key)  # finding


@jax.jit
def histogram(values):
    def count(i, counts):
        counts.at[values[i]].add(1)  # finding
        return counts

    return jax.lax.fori_loop(0, len(values), count, jnp.zeros(3))


counts, cache = histogram(jnp.array([0, 2, 2])), Cache()
cache.write(0, jnp.ones(2))
field = jnp.ones(5)
field.at[0].set(0).at[-1].multiply(2)  # finding
field.at[0].set(0), field.sum()  # finding
