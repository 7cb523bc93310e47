import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


@jax.jit
def in_range(x):
    n, i = len(x), jnp.arange(len(x))
    ends = x[n - 1] + x[-n] + x[:100].sum() + x[np.array([-1, 0])].sum()
    return (
        ends
        + x[(i + 1) % n]
        + x[jnp.minimum(i + 1, n - 1)]
        + x[i - 1]
        + x[n - 1 - i]
        + x[i + i[::-1]]
    )


@jax.jit
def asked_for(x):
    following = jnp.arange(len(x)) + 1
    filled = x.at[following].get(mode="fill", fill_value=0) + jnp.take(x, following, mode="clip")
    return filled.at[following].add(1.0, mode="drop") + jax.ops.segment_sum(x, following, len(x))


@jax.jit
def last_left_out(x):
    following = jnp.arange(len(x)) + 1
    return x[following][:-1].sum() + (x[following] - x).at[-1].set(0.0)


@jax.jit
def padded_to_a_block(x):
    return jnp.sin(x[jnp.arange(32)])[: len(x)]  # exempt


@jax.jit
def masked(x):
    following = jnp.arange(len(x)) + 1

    def turn(i, total):
        return total + lax.cond(i < len(x) - 1, lambda: x[i + 1], lambda: 0.0)

    return jnp.where(following < len(x), x[following], 0.0) + lax.fori_loop(0, len(x), turn, 0.0)


@jax.jit
def padded(x, neighbours, is_real, weights):
    chosen = jnp.where(is_real, jnp.exp(x[neighbours]), 0.0) + weights * x[neighbours]
    received = jax.ops.segment_sum(x[neighbours[:, 1]], neighbours[:, 1], len(x))
    return chosen, received, x.at[neighbours].add(is_real * 2.0)


neighbours = np.array([[1, 2], [0, 4], [3, 4]])
padded(jnp.ones(4), neighbours, neighbours < 4, np.where(neighbours < 4, 0.5, 0.0))

x, history = jnp.arange(4.0), []
for _ in range(2000):
    x = in_range(x) + asked_for(x) + last_left_out(x) + masked(x) + padded_to_a_block(x)
    history.append(x)
print(jnp.stack(history)[1500])

jnp.arange(10)[11]  # As a notebook would, to show what JAX does.
