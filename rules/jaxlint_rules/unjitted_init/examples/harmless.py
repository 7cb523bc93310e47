import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import optax
from flax import nnx

key = jax.random.key(0)
ids = jnp.zeros((1, 8), jnp.int32)


class TiedEmbedding(nn.Module):
    """Its only large arrays are the parameter, a cast of it and its transpose."""

    @nn.compact
    def __call__(self, ids):
        embed = nn.Embed(100_000, 4096, dtype=jnp.bfloat16)
        return embed.attend(embed(ids))


variables = TiedEmbedding().init(key, ids)
optax.adam(1e-3).init(variables)
hk.transform(lambda ids: hk.Linear(50_000)(hk.Embed(100_000, 4096)(ids))).init(key, ids)
nn.Dense(16384, kernel_init=nn.initializers.orthogonal()).init(key, jnp.ones((1, 16384)))
nnx.Linear(16384, 16384, rngs=nnx.Rngs(0))

batch = jnp.ones((2**20, 128))
nn.Dense(1024).init(key, batch[:1])
jax.jit(nn.Dense(1024).init)(key, batch)
jax.pmap(nn.Dense(1024).init)(key[None], batch[None])
