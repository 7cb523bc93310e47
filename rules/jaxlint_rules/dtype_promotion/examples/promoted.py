import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

key, x, w = jax.random.key(0), jnp.ones((4, 8), jnp.bfloat16), jnp.ones((8, 8), jnp.bfloat16)


def numpy_scalar(x):
    return (x * np.sqrt(2)) @ w  # finding


def default_bias(x, bias):
    return jnp.tanh(x @ w + bias)  # finding


def position_table(x):
    table = np.sin(np.arange(8) / 8)
    return (x + table) @ w  # finding


def rotary(x):
    angles = jnp.arange(8, dtype=jnp.float32) / 8
    return (x * jnp.cos(angles) + x[:, ::-1] * jnp.sin(angles)) @ w  # finding


def masked(x):
    return jnp.where(x > 0, x, jnp.zeros(x.shape))  # finding


def padded(x):
    return jnp.concatenate([jnp.zeros((1, 8)), x]) @ w  # finding


def recurrent(rows):
    def cell(hidden, row):
        return jnp.tanh(hidden @ w + row), None  # finding

    return jax.lax.scan(cell, jnp.zeros(8), rows)[0]


def haiku_scale(x):
    return x * hk.get_parameter("scale", [8], init=lambda shape, _: jnp.ones(shape))  # finding


class Block(nn.Module):
    dtype: type = jnp.bfloat16

    @nn.compact
    def __call__(self, x):
        x = nn.Dense(8, dtype=self.dtype)(x)
        return nn.Dense(8)(x)  # finding


class Gate(eqx.Module):
    gain: jax.Array

    def __call__(self, x):
        return self.gain * x  # finding


haiku = hk.transform(haiku_scale)
results = {
    "numpy_scalar": jax.jit(numpy_scalar)(x),
    "default_bias": jax.jit(default_bias)(x, jnp.zeros(8)),
    "position_table": position_table(x),
    "rotary": jax.jit(rotary)(x),
    "masked": masked(x),
    "padded": jax.jit(padded)(x),
    "recurrent": jax.jit(recurrent)(x),
    "haiku": jax.jit(haiku.apply)(jax.jit(haiku.init)(key, x), None, x),
    "linen": jax.jit(Block().apply)(jax.jit(Block().init)(key, x), x),
    "equinox": eqx.filter_jit(lambda gate: jax.vmap(gate)(x))(Gate(jnp.array([2.0]))),
}
