import functools

import jax
import jax.numpy as jnp
import numpy as np

KEEP = jnp.array([True, False, True])


@functools.partial(jax.jit, static_argnums=1)
def head(x, width, bias=None):
    if width > 2 and x.shape[0] > 1:
        x = x[KEEP] * np.sqrt(x.shape[0])
    return x if bias is None else x + bias


def hinge(x):
    return x**2 if x > 0 else -x


@jax.jit
def sign(x):
    return 1.0 if x > 0 else -1.0


head(jnp.ones(3), 4)
jax.grad(hinge)(2.0)
try:
    sign(1.0)
except TypeError:
    print("as expected")
