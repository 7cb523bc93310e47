import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 4)
mesh = Mesh(np.array(jax.devices()), ("data",))
by_row, whole = NamedSharding(mesh, PartitionSpec("data")), NamedSharding(mesh, PartitionSpec())

table = jnp.ones((1 << 20, 128), device=by_row)
moments = jax.jit(optax.adam(0.1).init)(table)  # finding: 768MiB

average = jax.device_put(table, whole)  # finding: 384MiB
average = jax.jit(lambda average, table: 0.9 * average + 0.1 * table)(average, table)


@jax.jit
def init():
    up = jax.lax.with_sharding_constraint(jnp.ones((8192, 16384)), by_row)
    return {"up": up, "down": jnp.ones((16384, 8192))}


@jax.jit(donate_argnums=0)
def step(weights, x):
    slopes = jax.grad(lambda w: jnp.sum(jnp.tanh(x @ w["up"]) @ w["down"]))(weights)
    return jax.tree.map(jnp.subtract, weights, slopes)


weights = init()  # finding: 384MiB
for _ in range(3):
    weights = step(weights, jnp.ones((8, 8192), device=by_row))
