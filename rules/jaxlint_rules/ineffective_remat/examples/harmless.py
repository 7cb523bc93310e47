import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

x, w = jnp.ones((4096, 128)), jnp.ones((128, 128))
USE_EXPERTS = False


@jax.checkpoint
def loss(w, x):
    return jnp.mean(jnp.tanh(jnp.tanh(x @ w) @ w) ** 2)


@jax.custom_vjp
def projected(x, w):
    return x @ w


# Its residuals are its arguments, so there is nothing to recompute.
projected.defvjp(lambda x, w: (x @ w, (x, w)), lambda r, g: (g @ r[1].T, r[0].T @ g))


def layer(x, w):
    x = checkpoint_name(projected(x, w), "projection")
    if USE_EXPERTS:
        x = checkpoint_name(x @ w, "experts")
    return jnp.tanh(x)


# One chunk at a time is recomputed.
jax.jit(jax.grad(lambda w: loss(w, x[:2048]) + loss(w, x[2048:])))(w)
jax.jit(jax.grad(lambda w: jax.lax.map(lambda x: loss(w, x), x.reshape(4, -1, 128)).sum()))(w)
# A pullback that is held for later holds only the arguments.
jax.jit(lambda w: jax.vjp(loss, w, x)[1](1.0))(w)
# An outer gradient would otherwise keep the inner one's residuals.
jax.jit(jax.grad(lambda w: loss(w - jax.grad(loss)(w, x), x)))(w)
jax.jit(loss)(w, x)

policy = jax.checkpoint_policies.save_only_these_names("projection", "experts")
block = jax.checkpoint(layer, policy=policy)
jax.jit(jax.grad(lambda w: block(block(x, w), w).sum()))(w)
