import haiku as hk
import jax
import jax.numpy as jnp


def forward(x):
    y = hk.Linear(4)(x)
    if jnp.max(jnp.abs(y)) > 1.0:  # finding
        y = jnp.tanh(y)
    return y


model = hk.without_apply_rng(hk.transform(forward))
params = model.init(jax.random.key(0), jnp.ones((2, 3)))
jax.jit(model.apply)(params, jnp.ones((2, 3)))
