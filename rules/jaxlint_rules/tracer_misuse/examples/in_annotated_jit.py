import jax
from jaxtyping import Array, Float


def clip(x):
    return x if x.max() < 1 else x / 2  # finding


def outer(x: Float[Array, "4"]):
    return jax.jit(clip)(x)
