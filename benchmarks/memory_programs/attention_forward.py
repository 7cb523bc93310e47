import jax
import jax.numpy as jnp


@jax.jit
def attend(q, k, v):
    return jax.nn.softmax(q @ k.mT) @ v


q, k, v = (jnp.ones((16, 4096, 32)) for _ in range(3))
jax.block_until_ready(attend(q, k, v))
