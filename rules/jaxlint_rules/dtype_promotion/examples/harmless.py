import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

x, w = jnp.ones((4, 8), jnp.bfloat16), jnp.ones((8, 8), jnp.bfloat16)


@jax.jit
def stays_half(x):
    scaled = x * 0.5 / jnp.sqrt(4) * jnp.array(2.0) + jnp.full(8, 0.1) - x.mean() / x.var()
    return (scaled * np.sqrt(2)).astype(x.dtype) @ w


@jax.jit
def widened_on_purpose(x, total):
    wide = x.astype(jnp.float32) * np.sqrt(2)
    return wide @ w, wide + x, total + x, jnp.dot(x, w, preferred_element_type=jnp.float32)


@jax.jit
def loss(x, targets):
    return jnp.mean((x @ w - targets) ** 2)


@jax.jit
def descend(master):
    return master - 0.1 * jax.grad(lambda w: (x @ w).sum())(master.astype(x.dtype))


class Mixed(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Dense(8, dtype=jnp.bfloat16)(nn.LayerNorm()(x))
        return nn.Dense(8, dtype=jnp.float32)(x)


descend(jnp.ones(w.shape))
half = stays_half(x)
widened_on_purpose(x, jnp.zeros(x.shape, jnp.float32))
loss(x, np.ones(x.shape))
jax.jit(Mixed().init_with_output)(jax.random.key(0), x)

data = np.ones(4)
print(
    jnp.asarray(data), jnp.zeros(4, float), jnp.zeros(4, data.dtype), jnp.arange(4, dtype=np.int64)
)
with jax.enable_x64():
    print(jnp.zeros(4, jnp.float64))
