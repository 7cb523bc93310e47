import jax
import jax.numpy as jnp
from flax import nnx

norm = nnx.BatchNorm(3, rngs=nnx.Rngs(0))


@jax.jit
def forward(x):
    return norm(x)  # finding


forward(jnp.ones((4, 3)))
