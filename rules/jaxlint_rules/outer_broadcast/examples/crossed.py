import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.scipy.stats import norm

key, x, y = jax.random.key(0), jnp.linspace(0.0, 1.0, 8)[:, None], jnp.arange(8.0) % 2


def equinox_loss(model, y):
    return jnp.mean((jax.vmap(model)(x) - y) ** 2)  # finding


def nnx_loss(model, y):
    return optax.huber_loss(model(x), y).mean()  # finding


def haiku_loss(y):
    return optax.sigmoid_binary_cross_entropy(hk.Linear(1)(x), y).mean()  # finding


def cross_entropy(params, y):
    p = nn.sigmoid(nn.Dense(1).apply(params, x))
    positive = y * jnp.log(p)  # finding
    return -jnp.mean(positive + (1 - y) * jnp.log(1 - p))


def accuracy(logits, y):
    return jnp.mean((logits > 0.5) == y)  # finding


def advantage(values, rewards):
    rewards -= values.max(axis=1, keepdims=True)  # finding
    return jnp.sum(rewards**2)


def likelihood(weights, y):
    return norm.logpdf(y, x @ weights, 1.0).sum()  # finding


def column_of_targets(weights, y):
    y = y.reshape(-1, 1)
    return jnp.abs(x @ weights - y).max()  # finding


def chosen_actions(q, y):
    chosen = jnp.take_along_axis(q, y.astype(int)[:, None], axis=1)
    return jnp.mean((chosen - y) ** 2)  # finding


def ensemble(weights, y):
    return jax.vmap(lambda w: jnp.abs(x @ w - y).mean())(weights).sum()  # finding


def policy_gradient(q, advantages):
    chosen = jnp.take_along_axis(q, jnp.zeros((8, 1), int), axis=1)
    return -jnp.mean(chosen * advantages)  # finding


def residual(times, y):
    slopes = jax.vmap(jax.grad(lambda t: jnp.sin(t).sum()))(times[:, None])
    return jnp.mean((slopes - y) ** 2)  # finding


haiku, layer = hk.transform(haiku_loss), nnx.Linear(1, 1, rngs=nnx.Rngs(0))
losses = {
    "equinox": lambda y: eqx.filter_jit(equinox_loss)(eqx.nn.Linear(1, 1, key=key), y),
    "nnx": lambda y: nnx.jit(nnx.value_and_grad(nnx_loss))(layer, y)[0],
    "haiku": lambda y: jax.jit(haiku.apply)(haiku.init(key, y), None, y),
    "linen": lambda y: jax.jit(jax.value_and_grad(cross_entropy))(nn.Dense(1).init(key, x), y)[0],
    "accuracy": lambda y: accuracy(x, y),
    "advantage": lambda y: advantage(x, y),
    "likelihood": lambda y: jax.jit(likelihood)(jnp.ones((1, 1)), y),
    "column_of_targets": lambda y: column_of_targets(jnp.ones(1), y),
    "chosen_actions": lambda y: jax.jit(chosen_actions)(x * jnp.arange(2), y),
    "policy_gradient": lambda y: jax.jit(jax.grad(policy_gradient))(x, y)[0, 0],
    "residual": lambda y: jax.jit(residual)(x[:, 0], y),
    "ensemble": lambda y: jax.jit(ensemble)(jnp.ones((3, 1, 1)), y),
}
results = {name: loss(y) for name, loss in losses.items()}
