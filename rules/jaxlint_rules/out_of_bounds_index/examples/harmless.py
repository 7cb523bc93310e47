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
def masked(x):
    following = jnp.arange(len(x)) + 1

    def turn(i, total):
        return total + lax.cond(i < len(x) - 1, lambda: x[i + 1], lambda: 0.0)

    return jnp.where(following < len(x), x[following], 0.0) + lax.fori_loop(0, len(x), turn, 0.0)


x, history = jnp.arange(4.0), []
for _ in range(2000):
    x = in_range(x) + asked_for(x) + masked(x)
    history.append(x)
print(jnp.stack(history)[1500])

jnp.arange(10)[11]  # As a notebook would, to show what JAX does.
