import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
from flax import nnx

key, x = jax.random.key(0), jnp.ones((2, 4))
dense = nn.Dense(3)
network = hk.without_apply_rng(hk.transform(lambda x: hk.Linear(3)(x)))


@jax.jit
def linen_step(variables):
    return jax.grad(lambda v: dense.apply(variables, x).sum())(variables)  # finding: "does not use"


@jax.jit
def haiku_step(params):
    picked = lambda params: jax.nn.one_hot(network.apply(params, x).argmax(-1), 3).sum()
    return jax.grad(picked)(params)  # finding: "argmax"


@nnx.jit
def nnx_step(model):
    return nnx.grad(lambda model: jnp.sign(model(x)).sum())(model)  # finding: "jnp.sign"


class NoPytree:
    def __init__(self):
        self.layer = eqx.nn.Linear(4, 3, key=jax.random.key(1))


@eqx.filter_jit
def equinox_step(model):
    return eqx.filter_grad(lambda model: model.layer(x[0]).sum())(model)  # finding: "holds no"


gradients = [
    linen_step(dense.init(key, x)),
    haiku_step(network.init(key, x)),
    nnx_step(nnx.Linear(4, 3, rngs=nnx.Rngs(2))),
    equinox_step(NoPytree()),
]
