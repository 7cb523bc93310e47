import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.numpy import where

scores, flags = jnp.ones(1000), jnp.ones(1000, bool)
column = jnp.ones((1000, 4)).sum(axis=1, keepdims=True)

where(flags, column, 0.0)  # finding: 4_000_000
jnp.where(scores > 0, scores, column)  # finding: 4_000_000
jax.vmap(lambda c: jnp.where(c > 0, scores, 0.0))(jnp.ones((3, 1000, 1)))  # finding: 12_000_000

on_host = np.random.rand(100_000, 3)
np.where(on_host[:, :1] > 0.5, on_host[:, 1], 0.0)  # finding: 80_000_000_000


@jax.jit
def masked_error(variables, x, target, valid):
    prediction = nn.Dense(1).apply(variables, x)
    return jnp.where(valid, prediction, target).mean()  # finding: 4_000_000


x = jnp.ones((1000, 4))
masked_error(nn.Dense(1).init(jax.random.key(0), x), x, scores, flags)


def masked_mean(losses, valid):
    rows = valid[:, None]
    return jnp.where(rows, losses**2, 0.0).sum(-1).mean()  # finding: 4_000_000


jax.jit(jax.grad(masked_mean))(scores, flags)
(jnp.where(flags[:, None], scores, 0.0) ** 2).sum()  # finding: 4_000_000
