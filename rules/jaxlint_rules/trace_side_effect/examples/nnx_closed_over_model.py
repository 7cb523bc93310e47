import jax
import jax.numpy as jnp
from flax import nnx

model = nnx.Linear(2, 2, rngs=nnx.Rngs(0))


@nnx.jit
def shrink(model):
    model.kernel[...] *= 0.5


@jax.jit
def evaluate(x):
    return model(x).sum()  # finding


for _ in range(5):
    shrink(model)
    evaluate(jnp.ones(2))
