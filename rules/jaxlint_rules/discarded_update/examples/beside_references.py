import haiku as hk
import jax
import jax.numpy as jnp


def mask_first(scores):
    scores.at[0].set(-jnp.inf)  # finding
    return scores


def forward(x):
    return mask_first(hk.Linear(3)(x))


total = jax.new_ref(jnp.zeros(3))
total[...] += hk.transform(forward).init(jax.random.key(0), jnp.ones(2))["linear"]["b"]
