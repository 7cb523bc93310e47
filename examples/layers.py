"""Nothing calls these functions, so their shapes come from comments."""

import jax
import jax.numpy as jnp
import numpy as np


# jaxlint: trace rectify(f32[64, 1024, 512])
@jax.jit
def rectify(x):
    return jnp.maximum(x, np.zeros(x.shape, x.dtype))


# jaxlint: trace nearby_intensity(f32[120_000, 3], f32[120_000])
def nearby_intensity(points, intensity):
    distance = jnp.linalg.norm(points, axis=1, keepdims=True)
    return jnp.where(distance < 60, intensity, 0.0)
