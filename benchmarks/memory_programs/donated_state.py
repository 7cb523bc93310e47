import jax
import jax.numpy as jnp


def update(state):
    position, velocity = state
    return position + 0.1 * velocity, velocity * 0.9


step = jax.jit(update, donate_argnums=0)
state = (jnp.zeros(1 << 27), jnp.ones(1 << 27))
for _ in range(3):
    state = jax.block_until_ready(step(state))
