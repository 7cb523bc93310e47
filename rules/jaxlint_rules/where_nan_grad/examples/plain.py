import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = jnp.linspace(0.0, 2.0, 5)
points = jnp.arange(12.0).reshape(4, 3)


def entropy(p):
    return -jnp.where(p > 0, p * jnp.log(p), 0.0).sum()  # finding


def weighted_log(w, d):
    return jnp.where(d > 0, w * jnp.log(d), 0.0).sum()  # finding


def sinc(x):
    return jnp.where(x == 0, 1.0, jnp.sin(x) / x).sum()  # finding


def gamma(x):
    return lax.select(x < 0.01, 12.9 * x, x**0.45).sum()  # finding


def dome(x):
    return jnp.where(jnp.abs(x) < 1, jnp.sqrt(1 - x**2), 0.0).sum()  # finding


def angle(c):
    return jnp.where(c >= 1, 0.0, jnp.arccos(c)).sum()  # finding


def excess(x, threshold):
    return jnp.where(x > threshold, (x - threshold) ** 0.5, 0.0).sum()  # finding


def direction(v):
    length = jnp.linalg.norm(v)
    return jnp.where(length > 1e-8, v / jnp.where(length > 1e-8, length, 1.0), 0.0).sum()  # finding


def length_or_zero(v):
    return jnp.where(jnp.allclose(v, 0), 0.0, jnp.linalg.norm(v))  # finding


def repulsion(points):
    distance = jnp.linalg.norm(points[:, None] - points[None], axis=-1)
    return jnp.where(jnp.eye(len(points), dtype=bool), 0.0, 1 / distance).sum()  # finding


def masked_mean(x, mask):
    return jnp.where(mask.sum() > 0, (x * mask).sum() / mask.sum(), 0.0)  # finding


def root_of_magnitude(x):
    return jnp.where(x != 0, jnp.sqrt(jnp.abs(x)), 0.0).sum()  # finding


def floored_at_zero(x):
    return jnp.where(x > 0, jnp.sqrt(jnp.maximum(x, 0.0)), 0.0).sum()  # finding


def legal_entropy(logits, legal):
    p = jax.nn.softmax(jnp.where(legal, logits, -jnp.inf))
    return jnp.where(legal, p * jnp.log(p), 0.0).sum()  # finding


def pieces(x):
    return jnp.select([x <= 0, x < 1], [0.0 * x, jnp.sqrt(x)], x).sum()  # finding


def softplus(x):
    return jnp.where(x > 20, x, jnp.log1p(jnp.exp(x))).sum()  # finding


def patched_afterwards(x):
    shares = x / x.sum()
    return jnp.where(jnp.isfinite(shares), shares, 0.0).sum()  # finding


def missing_targets(w, targets):
    return jnp.where(jnp.isnan(targets), 0.0, (w - targets) ** 2).sum()  # finding


def valid_depths(w, depth):
    return jnp.mean((w - jnp.log(depth)) ** 2, where=depth > 0)  # finding


def elu(x):
    return jnp.where(x > 0, x, jnp.expm1(x)).sum()  # finding


def logistic(x):
    return jnp.where(x >= 0, 1 / (1 + jnp.exp(-x)), 0.5 * x).sum()  # finding


def floored_log(p):
    return jnp.log(p).clip(-100.0, 0.0).sum()  # finding: "clip"


def normalised(v):
    return (v / jnp.maximum(jnp.linalg.norm(v), 1e-12)).sum()  # finding: "maximum"


def capped(r):
    return lax.clamp(0.0, 1 / r, 1e6).sum()  # finding


def one_cause(v):
    turn = jnp.sqrt(v @ v)
    along = jnp.where(v @ v > 0, jnp.sin(turn) * v / turn, v)  # finding
    return along.sum() + jnp.where(v @ v > 0, jnp.cos(turn), 1.0)


def scalar(x):
    return jnp.where(x > 0, jnp.log(x), 0.0)  # finding


gradients = {
    "entropy": jax.grad(entropy)(x),
    "weighted_log": jax.jit(jax.grad(weighted_log))(1.0, x),
    "sinc": jax.grad(jax.jit(sinc))(x),
    "gamma": jax.jit(jax.vmap(jax.grad(gamma)))(x),
    "dome": jax.jit(jax.grad(lambda x: jax.checkpoint(dome)(x) * jax.checkpoint(jnp.sin)(x).sum()))(
        x
    ),
    "angle": jax.jit(jax.jacrev(angle))(x),
    "excess": jax.jit(jax.grad(excess))(x, 0.7),
    "direction": jax.jit(jax.grad(direction))(jnp.zeros(3)),
    "length_or_zero": jax.jit(jax.grad(length_or_zero))(jnp.zeros(3)),
    "repulsion": jax.jit(jax.grad(repulsion))(points),
    "masked_mean": jax.jit(jax.grad(masked_mean))(x, 1.0 * (x > 5)),
    "root_of_magnitude": jax.jit(jax.grad(root_of_magnitude))(x),
    "floored_at_zero": jax.jit(jax.grad(floored_at_zero))(x),
    "legal_entropy": jax.jit(jax.grad(legal_entropy))(x, x > 1),
    "pieces": jax.jit(jax.grad(pieces))(x),
    "softplus": jax.jit(jax.grad(softplus))(100 * x),
    "patched_afterwards": jax.jit(jax.grad(patched_afterwards))(jnp.zeros(3)),
    "missing_targets": jax.jit(jax.grad(missing_targets))(1.0, np.array([1.0, np.nan])),
    "valid_depths": jax.jit(jax.grad(valid_depths))(1.0, x),
    "elu": jax.jit(jax.grad(elu))(100 * x),
    "logistic": jax.jit(jax.grad(logistic))(-100 * x),
    "floored_log": jax.jit(jax.grad(floored_log))(x),
    "normalised": jax.jit(jax.grad(normalised))(jnp.zeros(3)),
    "capped": jax.jit(jax.grad(capped))(x),
    "one_cause": jax.jit(jax.grad(one_cause))(jnp.zeros(3)),
    "scalar": jax.grad(scalar)(0.0),
}
