import jax
import jax.numpy as jnp
import numpy as np

mask, scale = np.ones(3, np.float32), jnp.float32(1.0)
masked = jax.jit(lambda x: x * mask)  # finding


@jax.jit
def scaled(x):
    return x * scale  # finding


for i in range(3):
    masked(1.0), scaled(1.0)
    mask[i], scale = 0, scale * 2

gains, image = np.ones(3, np.float32), np.arange(90_000.0).reshape(300, 300)
amplified = jax.jit(lambda x: x * gains)  # finding
blended = jax.jit(lambda x: x * image)  # finding
for _ in range(3):
    amplified(1.0), blended(1.0)
    gains *= 2
    image[:10] += 1
