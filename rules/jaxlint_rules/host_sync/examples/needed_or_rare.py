import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def step(x):
    return x * 0.99, x.sum()


@jax.jit
def hundred_steps(x):
    return jax.lax.scan(lambda x, _: step(x), x, length=100)


def simulator(action):
    return np.full(3, action, np.float32)


x = jnp.ones(3)
for i in range(1000):
    x, total = step(x)
    if i < 5 or i % 100 == 0:
        print(total)

for _ in range(200):
    for _ in range(50):
        x, total = step(x)
    print(total)

for _ in range(200):
    x, totals = hundred_steps(x)
    print(totals[-1])

for _ in range(10):
    x, total = step(x)
    print(total)

observation = simulator(1.0)
for _ in range(500):
    action = float(step(observation)[1])
    observation = simulator(action)

data = np.ones((600, 3), np.float32)
for rows in jax.random.permutation(jax.random.key(0), 600).reshape(200, 3):
    x, total = step(data[rows])

x, size = jnp.ones(3), 3.0
while size > 1e-3:
    x, total = step(x)
    size = float(total)
