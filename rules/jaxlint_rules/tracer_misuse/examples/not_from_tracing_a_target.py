import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# jaxlint: trace declared(f32[4])
# jaxlint: trace uses_the_latest(f32[4])
latest = []


def declared(x):
    latest.append(x)
    return float(x.sum())


def uses_the_latest(x):
    return x + latest[-1]  # finding[unchecked]


def annotated(x: Float[Array, "4"], rate: float):
    body = lambda c, _: (c * 2 if rate > 0.1 else c, None)
    return np.asarray(jax.lax.scan(body, x, length=2)[0])


def guessed(x):
    return jnp.sin(x) if x.sum() > 0 else x
