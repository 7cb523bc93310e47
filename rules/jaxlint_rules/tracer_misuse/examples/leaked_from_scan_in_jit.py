import jax
import jax.numpy as jnp


@jax.jit
def run(xs):
    states = []

    def body(carry, x):
        states.append(carry)  # finding
        return carry + x, None

    jax.lax.scan(body, 0.0, xs)
    return jnp.stack(states) * 2


run(jnp.ones(3))
