import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def causal(scores):
    return scores * np.tril(np.ones(scores.shape))  # finding: 4GiB


@jax.jit
def without_diagonal(scores):
    return scores * (1 - np.eye(len(scores)))  # finding: 4GiB


scores = jnp.ones((32768, 32768))
without_diagonal(causal(scores))
