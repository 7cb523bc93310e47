import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

a, points = jnp.arange(8.0), jnp.ones((8, 3))


def spelled_out(a):
    column = jnp.sin(a).reshape(-1, 1)
    return (a[:, None] - a).sum() + (column * a).sum() + optax.huber_loss(a[:, None], a).sum()


def by_vmap(a):
    pairs = jax.vmap(lambda u: jax.vmap(lambda v: u - v)(a))(a)
    return pairs.sum() + jax.vmap(lambda u: u * a)(a).sum()


def squared_distances(points):
    lengths = jnp.sum(points**2, axis=1, keepdims=True)
    return jnp.mean(lengths + jnp.sum(points**2, axis=1) - 2 * points @ points.T)


def kernel(column, a):
    return jnp.exp(-((column - a) ** 2)) @ a  # exempt: "matrix"


def made_by_jax(a):
    return jnp.outer(a, a) + jnp.cov(a, a).sum() + jax.nn.one_hot(a, 8) + nn.make_causal_mask(a)


def gaps(column, row):
    return jnp.abs(column - row).mean()  # exempt


def made_by_the_caller(a):
    column = a[:, None]
    return gaps(column, a)


def ranking(points):
    scores = points @ points[0]
    column = scores[:, None]
    return jax.nn.softplus(column - scores).mean()  # exempt


def other_lengths(points):
    return points.sum(axis=1, keepdims=True) * points[0]


def density(samples, grid):
    return jnp.exp(-((grid - samples) ** 2)).mean(axis=0)  # exempt: "one axis"


def own_pairs(points):
    scores = points @ points[:1].T
    return jax.nn.softplus(scores - scores.squeeze(-1)).mean()  # exempt: "itself"


def time_features(times, frequencies):
    angles = times * frequencies
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


def layer_norm(x, scale):
    return (x - x.mean(-1, keepdims=True)) * (jax.lax.rsqrt(x.var(-1, keepdims=True)) * scale)


jax.jit(layer_norm)(jnp.ones((16, 16)), jnp.ones(16))
for function in (spelled_out, by_vmap, made_by_jax, made_by_the_caller):
    jax.jit(function)(a)
squared_distances(points)
other_lengths(points)
own_pairs(points)
time_features(points[:, :1], a)
for _ in range(2):
    density(points[:, :1], a)
ranking(points)
jax.jit(kernel)(points[:, :1], a)
