import jax
import jax.numpy as jnp


@jax.checkpoint
def block(layer, x):
    return x + jax.nn.gelu(x @ layer[0]) @ layer[1]


def loss(layers, x):
    for layer in layers:
        x = block(layer, x)
    return jnp.mean(x**2)


layers = [(jnp.full((32, 256), 0.01), jnp.full((256, 32), 0.01)) for _ in range(6)]
jax.block_until_ready(jax.jit(jax.grad(loss))(layers, jnp.ones((1 << 17, 32))))
