import jax
import numpy as np


@jax.jit
def fill(x):
    table = np.zeros(3)
    table[0] = x  # finding


fill(1.0)
