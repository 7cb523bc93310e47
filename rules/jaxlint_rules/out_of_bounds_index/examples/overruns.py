import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x, table = jnp.arange(4.0), jnp.arange(12.0).reshape(3, 4)


def constant(x):
    return x[4]  # finding


def too_negative(x):
    return x[-5]  # finding


def swapped_axes(table):
    return table[3, 2]  # finding


def dropped_write(x):
    return x.at[len(x)].set(9.0)  # finding


def neighbours(x):
    return x[jnp.arange(len(x)) + 1]  # finding


def labels_from_one(table, labels):
    return table[jnp.arange(3), labels]  # finding


def counted_loop(x):
    return lax.fori_loop(0, len(x), lambda i, total: total + x[i + 1], 0.0)  # finding


def scanned(x):
    return lax.scan(lambda out, i: (out.at[i].add(1.0), None), x, jnp.arange(1, 5))[0]  # finding


def windows(x):
    return jax.vmap(lambda start: x[start + jnp.arange(2)])(jnp.arange(4))  # finding


def last_window(x):
    return lax.dynamic_slice(x, (3,), (2,))  # finding


def upwind(u):
    return jnp.where(u > 5, u, u[jnp.arange(len(u)) + 1])  # finding


def springs(x, stiffness):
    return stiffness * x[np.array([2, 3, 4])]  # finding


def drawn_step(schedule, key):
    return schedule[jax.random.randint(key, (8,), 3, len(schedule) + 1)]  # finding


@jax.jit
def rate_at(schedule, step):
    return schedule[step]  # finding


def previewed(table):
    return table[jnp.arange(8)][0, :2]  # finding


def end_shown(x):
    return x[jnp.arange(6)][2:]  # finding


class Positions(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        return nn.Embed(3, 2)(jnp.arange(len(tokens)))  # finding


cases = {
    "constant": lambda: constant(x),
    "too_negative": lambda: jax.jit(too_negative)(x),
    "swapped_axes": lambda: jax.jit(swapped_axes)(table),
    "dropped_write": lambda: dropped_write(x),
    "neighbours": lambda: neighbours(x),
    "labels_from_one": lambda: jax.jit(labels_from_one)(table, np.array([1, 2, 4])),
    "counted_loop": lambda: jax.jit(jax.grad(counted_loop))(x),
    "scanned": lambda: scanned(x),
    "windows": lambda: jax.jit(windows)(x),
    "last_window": lambda: jax.jit(last_window)(x),
    "drawn_step": lambda: jax.jit(drawn_step)(x, jax.random.key(0)),
    "upwind": lambda: jax.jit(upwind)(x),
    "springs": lambda: jax.jit(springs)(x, jnp.array([1.0, 2.0, 3.0])),
    "last_step": lambda: [rate_at(x, step) for step in range(5)][-1],
    "previewed": lambda: previewed(table),
    "end_shown": lambda: end_shown(x),
    "embedding": lambda: Positions().init_with_output(jax.random.key(0), x)[0],
}
results = {name: case() for name, case in cases.items()}
