import jax
import jax.numpy as jnp


def loss(weights, x):
    for w in weights:
        x = jnp.tanh(x @ w) * jax.nn.sigmoid(x)
    return jnp.mean(x**2)


weights = [jnp.full((64, 64), 0.01) for _ in range(4)]
jax.block_until_ready(jax.grad(loss)(weights, jnp.ones((1 << 18, 64))))
