import flax.linen as nn
import jax
import jax.numpy as jnp


class Scores(nn.Module):
    @nn.compact
    def __call__(self, codes):
        vectors = nn.Embed(50, 8)(codes)  # finding
        return jnp.where(codes < 50, nn.Dense(1)(vectors)[..., 0], 0.0).sum()


def by_product(table, codes):
    return (jnp.take(table, codes) * jnp.where(codes < 50, 0.5, 0.0)).sum()  # finding


def in_time(table, w, codes):
    rows = jnp.tanh(jnp.take(table, codes, axis=0))  # exempt
    return (jnp.where((codes < 50)[:, None], rows, 0.0) @ w).sum()


codes = jnp.arange(64)
variables = jax.jit(Scores().init)(jax.random.key(0), codes % 50)
gradients = {
    "too_late": jax.jit(jax.grad(Scores().apply))(variables, codes),
    "by_product": jax.jit(by_product)(jnp.ones(50), codes),
    "in_time": jax.jit(jax.grad(in_time, (0, 1)))(jnp.ones((50, 8)), jnp.ones((8, 2)), codes),
}
