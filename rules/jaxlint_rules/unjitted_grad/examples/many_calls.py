import itertools

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import trange


def bowl(p):
    return jnp.sum((p - 3.0) ** 2)


def batches():
    while True:
        yield np.zeros(2, np.float32)


p = jnp.zeros(2)
for _epoch in range(5):
    for _batch in range(6):
        p -= 0.1 * jax.grad(bowl)(p)  # finding

step = 0
while step < 100_000:
    value, slope = jax.value_and_grad(bowl)(p)  # finding
    step += 1

for batch in itertools.islice(batches(), 5000):
    jax.jacrev(jnp.sin)(batch)  # finding

for _ in trange(300):
    jax.grad(bowl)(p)  # finding

slopes = [jax.grad(jnp.tanh)(float(t)) for t in range(25)]  # finding

_, pull_back = jax.vjp(jnp.sin, jnp.ones(100))  # finding
rows = []
for row in jnp.eye(100):
    rows.append(pull_back(row)[0])
assert jnp.stack(rows).reshape(100, 100).shape == (100, 100)

fast = jax.jit(jax.grad(bowl))
for step in range(5000):
    p -= 0.1 * fast(p)
    if step % 10 == 0:
        jax.hessian(bowl)(p)  # finding
