import jax
import numpy as np


@jax.jit
def noisy(x):
    return x + np.random.rand()  # finding


@jax.jit
def seeded(x):
    np.random.seed(0)
    return x + np.random.rand()


@jax.jit
def finite_step(x):
    return x + np.random.rand()  # finding


@jax.jit
def first_weights():
    return np.random.rand(3)  # exempt: "more than once"
