import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 4)
mesh = Mesh(np.array(jax.devices()), ("data",))
by_row, whole = NamedSharding(mesh, PartitionSpec("data")), NamedSharding(mesh, PartitionSpec())
adam = optax.adam(0.1)


@jax.jit
def step(state, x):
    weights, moments = state
    loss = lambda w: jnp.sum(jnp.tanh(x @ w["up"]) @ w["down"])
    updates, moments = adam.update(jax.grad(loss)(weights), moments)
    return optax.apply_updates(weights, updates), moments


def placed(tree, sharding):
    return jax.tree.map(lambda x: jax.device_put(x, sharding if x.ndim else whole), tree)


weights = {"up": jnp.ones((8192, 16384)), "down": jnp.ones((16384, 8192))}
batch = jnp.ones((16384, 8192), device=by_row)
replicas, shards = placed(weights, whole), placed(weights, by_row)

# Data parallelism, the same with only the optimiser's state split, and with everything split.
step((replicas, adam.init(replicas)), batch)
jax.jit(lambda *args: step(*args))((replicas, placed(adam.init(replicas), by_row)), batch)
jax.jit(lambda *args: step(*args))((shards, adam.init(shards)), batch)

table = jnp.ones((1 << 20, 128), device=by_row)
moments = placed(jax.jit(adam.init)(table), by_row)
gathered = jax.jit(lambda table: table, out_shardings=whole)(table)

served = {"embedding": gathered, "layers": [jnp.ones((128, 8192), device=by_row) for _ in range(3)]}
jax.jit(lambda w, ids: [w["embedding"][ids] @ layer for layer in w["layers"]])(
    served, jnp.arange(4)
)

# A batch that happens to have the shape of a weight.
square, rows = jnp.ones((16384, 16384), device=whole), jnp.ones((16384, 16384), device=by_row)
jax.jit(lambda w, x: w - jax.grad(lambda w: jnp.tanh(x @ w).sum())(w))(square, rows)
jax.jit(lambda w, x: x @ w)(square, rows)
