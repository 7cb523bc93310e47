import jax
import jax.numpy as jnp
from jax.lax import psum

mesh = jax.sharding.Mesh([jax.devices()[:1]], ("data", "model"))


def staged(x):
    return psum(psum(x, "data"), "model")  # finding: "over data and model"


def at_once(x):
    return psum(x, ("data", "model"))


for total in (staged, at_once):
    mapped = jax.shard_map(total, mesh=mesh, in_specs=jax.P("data", "model"), out_specs=jax.P())
    jax.jit(mapped)(jnp.ones((8, 8)))
