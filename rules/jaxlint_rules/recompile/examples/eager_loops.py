import jax
import jax.numpy as jnp


def simulate(position, drag):
    def advance(x, _):
        return x - drag * x, x

    return jax.lax.scan(advance, position, length=50)[0]  # finding


def halve(x):
    return jax.lax.fori_loop(0, 5, lambda _, y: y / 2, x)  # finding


position = jnp.ones(4)
for _ in range(30):
    position = halve(simulate(position, 0.1))
