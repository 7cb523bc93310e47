import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax, random


def noise(key):
    return random.uniform(key, (4,))


@jax.jit
def fresh_keys(key, heavy):
    keys = random.split(key, 6)
    branches = lax.cond(heavy, noise, lambda key: random.normal(key, (4,)), keys[0])
    folded = lax.fori_loop(
        0, 5, lambda i, total: total + noise(random.fold_in(keys[1], i)), branches
    )
    scanned = lax.scan(lambda total, key: (total + noise(key), None), folded, keys[3:])[0]
    _unused = noise(keys[2])
    return scanned + random.gamma(keys[2], 2.0, (4,))


def loss(weights, key):
    noisy = jax.checkpoint(lambda w: jnp.sin(w * noise(key)))(weights)
    return jnp.tanh(noisy @ weights)


@jax.jit
def step(weights, key, count):
    return weights - jax.grad(loss)(weights, random.fold_in(random.split(key)[0], count)), count + 1


def train(key, evaluation_key):
    weights, count, history = jnp.ones(4), jnp.zeros((), int), []
    step(weights, key, count)[0].block_until_ready()
    for _ in range(3):
        weights, count = step(weights, key, count)
        history.append(jax.jit(loss)(weights, evaluation_key))
    return jnp.stack(history)


@jax.jit
def price(key, volatility):
    return jnp.exp(volatility * random.normal(key, (100,))).mean()


@jax.jit
def antithetic(key, other_key, centre):
    above = centre + 0.1 * random.normal(key, (4,))
    below = centre - 0.1 * random.normal(key, (4,))
    return jnp.exp(above) + jnp.exp(below), jnp.exp(noise(other_key)) + jnp.exp(
        1 - noise(other_key)
    )


def masks_weights(weights, batch, key):
    def predict(row):
        return row @ (weights * random.bernoulli(key, 0.5, weights.shape))

    return jax.vmap(predict)(batch).sum()


def sweep(rate, key):
    return jax.grad(lambda h: jnp.sum(h**2 * random.bernoulli(key, 0.5, (4,))))(rate * jnp.ones(4))


antithetic(random.key(14), random.key(15), jnp.ones(4))
jax.jit(jax.grad(masks_weights))(jnp.ones(4), jnp.ones((3, 4)), random.key(16))
jax.jit(jax.vmap(sweep, (0, None)))(jnp.arange(3.0), random.key(17))
fresh_keys(random.PRNGKey(0), True)
for _experiment in range(2):
    train(random.key(1), random.key(2))

key = random.key(3)
prices = jnp.stack([price(key, volatility) for volatility in (0.1, 0.2)])

key = random.key(4)
assert jnp.allclose(noise(key), jax.jit(noise)(key))

key, x = random.key(5), jnp.ones((1, 4))
online, target = nn.Dense(4).init(key, x), nn.Dense(4).init(key, x)
gap = online["params"]["kernel"] - target["params"]["kernel"]

key = random.key(19)
by_activation = [nn.Sequential([nn.Dense(4), f]).init(key, x) for f in (nn.relu, nn.tanh)]

sequence, dropout = hk.PRNGSequence(6), nnx.Dropout(0.5, rngs=nnx.Rngs(7))
for _ in range(3):
    x = dropout(x) + noise(next(sequence))


class Network:
    def __init__(self, key):
        self.weights = noise(random.split(key)[0])


@jax.jit
def break_ties(scores):
    return scores[random.permutation(random.key(42), len(scores))]


key = random.key(8)
weights = Network(key).weights
weights, _ = step(weights + noise(random.split(key)[1]), random.key(9), 0)
for _ in range(3):
    weights = break_ties(weights)

key = random.key(10)
for held_out in (weights + 1, weights + 2):
    print(jax.jit(loss)(held_out, key))

key, data = random.key(18), np.eye(8, 4)
descend = jax.jit(lambda w, x: w - jax.grad(lambda w: jnp.sin(x @ w).sum())(w))
for _ in range(3):
    weights = descend(weights, data[:4])
    print(jax.jit(jnp.dot)(data[random.randint(key, (4,), 0, 8)], weights))

key = random.key(13)
eager = noise(key)
compiled = jax.jit(noise)(key)
np.testing.assert_allclose(eager, compiled)

key = random.key(11)
for _ in range(3):
    noise(key)

key = random.key(12)
print(sum(noise(random.split(key, 3)[i]) for i in range(3)))
print(jnp.concatenate([random.key_data(random.split(key)) for _ in range(2)]))
