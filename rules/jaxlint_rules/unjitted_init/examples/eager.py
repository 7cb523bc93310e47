import haiku as hk
import jax
import jax.numpy as jnp
from flax import linen

key = jax.random.key(0)
x = jnp.ones((2**16, 32))


class Block(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        return linen.Dense(2048)(x), None


class Stack(linen.Module):
    @linen.compact
    def __call__(self, x):
        x = linen.Dense(2048)(x)
        layers = linen.scan(
            Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=4
        )
        return layers()(x, None)[0]


def normalised(x):
    return hk.BatchNorm(True, True, 0.9)(hk.Linear(1024)(x), is_training=True)


def two_heads():
    trunk = hk.Linear(4096)
    return (lambda x: trunk(x)), (trunk, lambda x: trunk(x).sum())


Stack().init(key, x)  # finding: 512MiB
linen.Dense(1024).init_with_output(key, x)  # finding: 256MiB
hk.transform_with_state(normalised).init(key, x)  # finding: 256MiB
hk.multi_transform(two_heads).init(key, x)  # finding: 1GiB
ensemble = jax.vmap(linen.Dense(256).init, in_axes=(0, None))
ensemble(jax.random.split(key, 8), x)  # finding: 512MiB
