import random
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class Dropout(nn.Module):
    def __call__(self, x):
        return x * np.random.binomial(1, 0.5, 8)  # finding


rng = np.random.default_rng(0)


@jax.jit
def perturb(x):
    return x + rng.normal(size=8)  # finding


@jax.jit
def flip(x):
    return x[::-1] if random.random() < 0.5 else x  # finding


@jax.jit
def noise(x):
    return jax.random.normal(jax.random.key(int(time.time())), x.shape)  # finding


def walk(x, _):
    return x + np.random.randn(), None  # finding


x, drop = jnp.arange(8.0), jax.jit(Dropout().apply)
for _ in range(20):
    drop({}, x), perturb(x), flip(x), noise(x)
jax.lax.scan(walk, x, length=10)
