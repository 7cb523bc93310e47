import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
from flax import nnx

x = jnp.ones((1, 16))


def train(apply, state):
    """The gradient is the dropout mask, scaled."""

    @jax.jit
    def step(weights, state):
        mask = jax.grad(lambda w: apply(w * x, state).sum())(weights)
        return weights - 0.1 * mask, mask

    weights, masks = x, []
    for _ in range(2):
        weights, mask = step(weights, state)
        masks.append(mask)
    return masks


def linen_dropout(h, state):
    layer = nn.Dropout(0.5, deterministic=False)
    return layer.apply({}, h, rngs={"dropout": state["key"]})  # finding


def nnx_dropout(h, state):
    # The count of the stream is advanced in a copy, which is then dropped.
    return nnx.merge(structure, state, copy=True)(h)  # finding


def haiku_dropout(h, state):
    return network.apply({}, state["rng"], h)  # finding


def batch_loss(batch, key):
    dropout = eqx.nn.Dropout(0.5)
    return jax.vmap(lambda row, key: dropout(row, key=key), (0, None))(batch, key).sum()  # finding


class Twins(eqx.Module):
    query: eqx.nn.Linear
    value: eqx.nn.Linear

    def __init__(self, key):
        self.query = eqx.nn.Linear(4, 4, key=key)
        self.value = eqx.nn.Linear(4, 4, key=key)  # finding


structure, stream = nnx.split(nnx.Dropout(0.5, rngs=nnx.Rngs(0)))
network = hk.transform(lambda h: hk.dropout(hk.next_rng_key(), 0.5, h))
twins = Twins(jax.random.key(0))
root = jax.random.key(4)
ensemble = [nn.Dense(4).init(root, x) for _ in range(2)]  # finding
pairs = {
    "linen": train(linen_dropout, {"key": jax.random.key(1), "rate": 0.5}),
    "nnx": train(nnx_dropout, stream),
    "haiku": train(haiku_dropout, {"rng": jax.random.PRNGKey(2), "rate": 0.5}),
    "vmap": jax.jit(jax.grad(batch_loss))(jnp.ones((2, 16)), jax.random.key(3)),
    "ensemble": [member["params"]["kernel"] for member in ensemble],
    "equinox": (twins.query.weight, twins.value.weight),
}
