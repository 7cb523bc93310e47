import jax
import jax.numpy as jnp
import numpy as np

WINDOW = np.hanning(512).astype(np.float32)
UNUSED = np.zeros((4096, 4096), np.float32)


@jax.jit
def fixed_tables(x):
    blur = np.ones((3, 3), x.dtype) / 9
    window = np.ones(WINDOW.shape) * WINDOW
    return jax.scipy.signal.convolve2d(x * window, blur)


@jax.jit
def index_along_one_axis(x, lengths):
    return x * (np.arange(x.shape[1]) < lengths[:, None])


@jax.jit
def small_identity(rotations):
    return (rotations - np.eye(rotations.shape[-1])).sum()


@jax.jit
def never_read(x):
    _ = x[:, :1] * UNUSED[:4]  # Dead code: the compiler drops it.
    _ = x.sum() * UNUSED
    return x


def eager(x):
    return x + np.zeros(x.shape)


x = jnp.ones((4, 512))
fixed_tables(x)
index_along_one_axis(x, jnp.arange(4))
small_identity(jnp.ones((100, 3, 3)))
never_read(x)
eager(jnp.ones((4096, 4096)))
# An eager scan receives what its body closes over as operands.
jax.lax.scan(lambda c, _: (c @ UNUSED, None), jnp.ones(4096), length=3)
jax.eval_shape(jax.jit(lambda x: x @ UNUSED), jnp.ones(4096))
