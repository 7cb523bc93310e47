import jax
import jax.numpy as jnp
import optax


@jax.jit
def step(w, state):
    updates, state = optimiser.update(w, state)  # finding
    return optax.apply_updates(w, updates), state


@jax.jit
def evaluate(w):
    return grid @ w


w = jnp.ones(3)
for rate in [0.1, 0.01]:
    optimiser = optax.sgd(rate)
    # This is made again too, with the same values.
    grid = jnp.linspace(0, 1, 3)
    w, _ = step(w, optimiser.init(w))
    evaluate(w)
