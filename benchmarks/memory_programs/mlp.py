import jax
import jax.numpy as jnp


def loss(weights, x):
    for w in weights:
        x = jax.nn.gelu(x @ w)
    return jnp.mean(x**2)


@jax.jit
def step(weights, x):
    return [w - 0.1 * g for w, g in zip(weights, jax.grad(loss)(weights, x), strict=True)]


weights = [jnp.full((128, 128), 0.01) for _ in range(6)]
x = jnp.ones((1 << 17, 128))
for _ in range(2):
    weights = jax.block_until_ready(step(weights, x))
