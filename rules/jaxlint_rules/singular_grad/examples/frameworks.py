import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
from flax import nnx

key = jax.random.key(0)
x = jax.random.normal(jax.random.key(1), (5, 4))
dense = nn.Dense(3)
network = hk.without_apply_rng(hk.transform(lambda x: hk.Linear(3, w_init=jnp.zeros)(x)))


def linen_loss(variables):
    decay = sum(jnp.linalg.norm(leaf) for leaf in jax.tree.leaves(variables))  # finding
    return dense.apply(variables, x).sum() + decay


def haiku_loss(params):
    return jnp.linalg.norm(network.apply(params, x), axis=-1).mean()  # finding


def nnx_loss(model):
    return model(x).sum() + jnp.sqrt(jnp.sum(model.bias[...] ** 2))  # finding


def equinox_loss(model):
    embedded = jax.vmap(model)(x)
    return jnp.linalg.norm(embedded[:, None] - embedded[None], axis=-1).mean()  # finding


gradients = [
    jax.jit(jax.grad(linen_loss))(jax.jit(dense.init)(key, x)),
    jax.jit(jax.grad(haiku_loss))(network.init(key, x)),
    nnx.jit(nnx.grad(nnx_loss))(nnx.Linear(4, 3, rngs=nnx.Rngs(2))),
    eqx.filter_jit(eqx.filter_grad(equinox_loss))(eqx.nn.Linear(4, 3, key=jax.random.key(3))),
]
