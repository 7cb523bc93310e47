import jax
import jax.numpy as jnp
from flax import nnx


@nnx.jit
def step(model):
    model.kernel[...] *= 0.99
    return {"norm": jnp.linalg.norm(model.kernel[...]), "bias": model.bias[...].sum()}


model, history = nnx.Linear(2, 2, rngs=nnx.Rngs(0)), []
for _ in range(300):
    history.append(jax.device_get(step(model)))  # finding
