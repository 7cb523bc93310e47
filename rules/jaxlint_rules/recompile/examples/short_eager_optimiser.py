import jax.numpy as jnp
import optax

optimiser, w = optax.scale_by_lbfgs(), jnp.ones(4)
state = optimiser.init(w)
for _ in range(16):
    update, state = optimiser.update(2 * w, state, w)
    w = w - update
