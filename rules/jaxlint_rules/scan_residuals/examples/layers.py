import jax
import jax.numpy as jnp


def layer(x, weights):
    return x + jnp.tanh(x @ weights) @ weights.T, None


def plain(weights, x):
    return jax.lax.scan(layer, x, weights)[0].mean()  # finding


def checkpointed(weights, x):
    return jax.lax.scan(jax.checkpoint(layer), x, weights)[0].mean()


def in_time(weights, x):
    step = jax.checkpoint(lambda x, _: layer(x, weights[0]))
    return jax.lax.scan(step, x, length=24)[0].mean()  # finding: 384MiB


for loss in (plain, checkpointed, in_time):
    jax.jit(jax.grad(loss))(jnp.ones((24, 512, 2048)), jnp.ones((8192, 512)))
