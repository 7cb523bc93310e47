import jax
import jax.numpy as jnp
import numpy as np

# Not a few phases.
step, x = jax.jit(lambda x, rate: x * rate, static_argnums=1), jnp.ones(2)
for i in range(3000):
    x = step(x, 0.1 ** (i // 1000))

# Not different lambdas.
for function in [
    lambda x: x + 1,
    lambda x: x + 2,
    lambda x: x + 3,
    lambda x: x + 4,
    lambda x: x * 1,
    lambda x: x * 2,
    lambda x: x * 3,
    lambda x: x * 4,
]:
    jax.jit(function)(1.0)

# Not in a short while loop.
n = 0
while n < 5:
    n += 1
    jax.jit(lambda x: x * n)(1.0)

# Not buckets warmed up.
double = jax.jit(lambda x: 2 * x)
for size in range(1, 11):
    double(np.ones(size))
    jax.jit(lambda x: x + 1).lower(np.ones(size)).compile()
for _ in range(500):
    double(np.ones(4))


# Not eager shard map.
def body(x):
    for i in range(12):
        x = jnp.concatenate([x, x[:1]])
    return x


spec, mesh = jax.P("i"), jax.sharding.Mesh(jax.devices()[:1], ("i",))
jax.shard_map(body, mesh=mesh, in_specs=spec, out_specs=spec)(jnp.ones(2))
