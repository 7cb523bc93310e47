import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

losses = []
batches = (np.random.normal(size=3) for _ in range(100))


@eqx.filter_jit
def logged(x):
    losses.append(jnp.sum(x**2))  # finding
    return x * 0.9


@jax.jit
def fed(x):
    return x + next(batches)  # finding


def make_schedule():
    steps = 0

    def scaled(x):
        nonlocal steps
        steps += 1  # finding
        return x / steps

    return jax.jit(scaled)


class Noise:
    def __init__(self):
        self.key = jax.random.key(0)
        self.sample = jax.jit(self._sample)

    def _sample(self):
        self.key, key = jax.random.split(self.key)  # finding
        return jax.random.normal(key)


x, scaled, noise = jnp.ones(3), make_schedule(), Noise()
for _ in range(10):
    logged(x), fed(x), scaled(x)
    noise.sample()
