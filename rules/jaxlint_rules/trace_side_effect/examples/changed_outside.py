import functools

import jax
import jax.numpy as jnp

rate, settings, weights = 0.1, {"gain": 1.0}, jnp.zeros(3)


@jax.jit
def step(x):
    return x - rate * x  # finding


@jax.jit
def amplify(x):
    return x * settings["gain"]  # finding


@jax.jit
def predict(x):
    return x @ weights  # finding


class Sampler:
    temperature = 1.0

    @functools.partial(jax.jit, static_argnums=0)
    def sharpen(self, logits):
        return logits / self.temperature  # finding


x, sampler = jnp.ones(3), Sampler()
for i in range(1000):
    if i == 500:
        rate /= 10
    x = step(x)

for _ in range(3):
    amplify(x), predict(x), sampler.sharpen(x)
    settings["gain"] *= 2
    weights = weights + 1
    sampler.temperature /= 2
