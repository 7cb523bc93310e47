import jax
import jax.numpy as jnp

target = jnp.array([1.0, 2.0])


def miss(w):
    return jnp.linalg.norm(w - target) ** 2  # finding: "only squared"


def decay(w):
    return jnp.square(jnp.linalg.norm(w, axis=0)).sum()  # finding: "at zero"


gradients = [
    jax.jit(jax.grad(miss))(jnp.arange(1.0, 3.0)),
    jax.jit(jax.grad(decay))(jnp.zeros((2, 2))),
]
