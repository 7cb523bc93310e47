import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import random

source, spare = random.key(0), random.key(1)


@jax.jit
def slipped(w, step_key):
    return w + random.normal(source, (4,))  # finding: "`source`"


def jitter(w, monkey, entropy):
    return w * monkey + random.normal(entropy, (4,))


@jax.jit
def sample(key):
    return random.normal(key, (4,))


class Cell(nn.Module):
    @nn.compact
    def __call__(self, h, x):
        return nn.Dropout(0.5, deterministic=False)(h + x), None


cells = nn.scan(Cell, split_rngs={"dropout": True})()


@jax.jit
def step(w, key):
    loss = lambda w: cells.apply({}, w, jnp.ones((3, 4)), rngs={"dropout": key})[0].sum()
    return w - jax.grad(loss)(w)


w, monkey, chance, draws = jnp.ones(4), 2.0, random.key(2), []
for i in range(2):
    w = slipped(w, random.fold_in(spare, i))
for _ in range(2):
    w = jitter(w, monkey, chance)  # finding: "`chance`"
for _ in range(2):
    w = step(w, spare)  # finding: "`spare`"
for _ in range(2):
    draws.append(sample(random.fold_in(spare, 9)))  # finding

for _epoch in range(2):
    stream = random.fold_in(spare, 10)
    for _ in range(2):
        stream, now = random.split(stream)  # finding: "outer loop"
        w = w + sample(now)
