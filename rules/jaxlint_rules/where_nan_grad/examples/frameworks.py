import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
from flax import nnx

key, x = jax.random.key(0), jnp.zeros((2, 3))


class UnitEmbedding(nn.Module):
    @nn.compact
    def __call__(self, x):
        h = nn.Dense(4)(x)
        length = jnp.linalg.norm(h, axis=-1, keepdims=True)
        return jnp.where(length > 0, h / length, 0.0)  # finding


class Drag(eqx.Module):
    coefficient: jax.Array

    def __call__(self, velocity):
        def step(v, _):
            speed = jnp.sqrt(v @ v)
            return v - self.coefficient * jnp.where(speed > 1e-6, v / speed, 0.0), None  # finding

        return jax.lax.scan(step, velocity, length=3)[0]


class Compressor(nnx.Module):
    def __init__(self):
        self.exponent = nnx.Param(jnp.array(0.3))

    def __call__(self, x):
        return jnp.where(x > 0, x ** self.exponent[...], x)  # finding


def log_rate(x):
    rate = x * hk.get_parameter("gain", [3], init=jnp.ones)
    return jnp.where(rate > 0, jnp.log(rate), -20.0).sum()  # finding


linen, haiku = UnitEmbedding(), hk.transform(log_rate)
gradients = {
    "linen": jax.jit(jax.grad(lambda p: linen.apply(p, x).sum()))(jax.jit(linen.init)(key, x)),
    "equinox": eqx.filter_jit(eqx.filter_grad(lambda m: m(x[0]).sum()))(Drag(jnp.ones(3))),
    "nnx": nnx.jit(nnx.grad(lambda m: m(x - 1).sum()))(Compressor()),
    "haiku": jax.jit(jax.grad(haiku.apply))(haiku.init(None, x), None, x),
}
