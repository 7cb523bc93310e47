import jax
import jax.numpy as np
from numpy import arange, fft, mgrid, ones, tril, zeros


def causal_mask(length):
    return tril(ones((length, length), bool))  # finding: 4096


@jax.jit
def attend(scores):
    return (scores * causal_mask(scores.shape[-1])).sum(-1)


@jax.jit
def shifted(x):
    rows, columns = x.shape
    offset = zeros((rows, columns)) + 0.5  # finding: 128
    return x + offset


@jax.jit
def distances(x):
    positions = arange(len(x))  # finding: 16KiB
    return np.einsum("ij,jd->id", abs(positions[:, None] - positions[None, :]), x)


@jax.jit
def laplacian(u):
    k = fft.fftfreq(u.shape[0])  # finding: 16KiB
    return u * (k[:, None] ** 2 + k[None, :] ** 2)


@jax.jit
def vignette(image):
    height, width = image.shape
    y, x = mgrid[:height, :width]  # finding: 16KiB
    return image / (1.0 + x**2 + y**2)


laplacian(np.ones((64, 64)))
vignette(np.ones((32, 128)))
attend(np.ones((2, 64, 64)))
shifted(np.ones((4, 8)))
distances(np.ones((64, 3)))
