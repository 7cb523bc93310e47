"""Device arrays cost nothing on a JAX that passes constants as arguments."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import nnx


class Tower(nn.Module):
    @nn.compact
    def __call__(self, x):
        for _ in range(8):
            x = nn.Dense(1024, use_bias=False)(x)
        return x


x = jnp.ones((4, 1024))
variables = jax.jit(Tower().init)(jax.random.key(0), x)
jax.jit(lambda x: Tower().apply(variables, x))(x)  # finding if embedded: 32MiB
jax.jit(Tower().apply)(variables, x)

head = nnx.Linear(1024, 8192, use_bias=False, rngs=nnx.Rngs(0))


@nnx.jit
def classify(x):
    return head(x)  # finding if embedded: 32MiB


classify(x)
nnx.jit(lambda head, x: head(x))(head, x)
