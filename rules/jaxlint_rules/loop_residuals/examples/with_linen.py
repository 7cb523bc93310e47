import flax.linen as nn
import jax
import jax.numpy as jnp


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        return x + nn.Dense(8)(jnp.sin(nn.Dense(1024)(x)))


class Deep(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Sequential([Block() for _ in range(6)])(x)  # finding


x = jnp.ones((1 << 22, 8))
variables = jax.jit(Deep().init)(jax.random.key(0), x[:1])
jax.jit(jax.grad(lambda v, x: jnp.sum(Deep().apply(v, x) ** 2)))(variables, x)
