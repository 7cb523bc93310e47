import equinox as eqx
import jax
import jax.numpy as jnp
from jax import checkpoint_policies as policies

x = jnp.ones((4096, 128))
weights = [jnp.ones((128, 128))] * 6


def loss(weights, x):
    for w in weights:
        x = jnp.tanh(x @ w)
    return jnp.mean(x**2)


rebound = jax.remat(loss, policy=policies.nothing_saveable)  # finding
jax.jit(jax.grad(rebound))(weights, x)

jax.grad(jax.jit(jax.checkpoint(loss)))(weights, x)  # finding

per_row = jax.vmap(jax.checkpoint(loss), in_axes=(None, 0))  # finding
jax.jit(jax.grad(lambda weights: per_row(weights, x).mean()))(weights)

filtered = eqx.filter_checkpoint(loss)  # finding
eqx.filter_jit(eqx.filter_grad(filtered))(weights, x)


@jax.jit
def accumulate(batches):
    gradient = jax.grad(jax.checkpoint(loss))  # finding
    return jax.lax.map(lambda batch: gradient(weights, batch), batches)


accumulate(x.reshape(4, -1, 128))
