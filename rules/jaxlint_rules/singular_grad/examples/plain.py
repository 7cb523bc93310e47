import jax
import jax.numpy as jnp
import numpy as np

points = jax.random.normal(jax.random.key(0), (6, 3))
pairs = lambda f: jax.vmap(jax.vmap(f, (None, 0)), (0, None))


def length(offset):
    return jnp.linalg.norm(points @ offset)  # finding: "at zero,"


def spread(scale):
    return jnp.std(scale * points)  # finding: "at zero,"


def root(w):
    return jnp.sum(jnp.abs(w) ** 0.5)  # finding: "at zero,"


def springs(x):
    distances = jnp.linalg.norm(x[:, None] - x, axis=-1)  # finding: "for some elements"
    return jnp.sum((1 - jnp.eye(len(x))) * (distances - 1) ** 2)


def matern(log_scale):
    def kernel(a, b):
        gap = a / jnp.exp(log_scale) - b / jnp.exp(log_scale)
        return jnp.exp(-jnp.sqrt(gap @ gap))  # finding

    return pairs(kernel)(points, points).sum()


def gram(x):
    squares = jnp.sum(x**2, axis=1)
    return jnp.sqrt(jnp.maximum(squares[:, None] - 2 * x @ x.T + squares, 0)).sum()  # finding


def angles(x):
    units = x / jnp.linalg.norm(x, axis=1, keepdims=True)
    return jnp.arccos(jnp.clip(units @ units.T, -1, 1)).sum()  # finding: "at 1 for"


def cosines(x):
    lengths = jnp.linalg.norm(x, axis=1)
    return jnp.arccos(x @ x.T / jnp.outer(lengths, lengths)).sum()  # finding


def by_column(x):
    across, down = x[:, :1] - x[None, :, 0], x[:, 1:2] - x[None, :, 1]
    return jnp.sqrt(across**2 + down**2).sum()  # finding


def drag(push):
    def step(velocity, _):
        speed = jnp.sqrt(jnp.sum(velocity**2))  # finding
        return velocity + 0.1 - 0.01 * speed * velocity, None

    return jax.lax.scan(jax.checkpoint(step), push, length=5)[0].sum()


def rows(x):
    return jax.lax.map(lambda row: jnp.linalg.norm(x - row, axis=1), x).sum()  # finding


gradients = [
    jax.grad(length)(jnp.zeros(3)),
    jax.grad(spread)(0.0),
    jax.jit(jax.grad(root))(np.zeros(3)),
    jax.jit(jax.grad(springs))(points),
    jax.jit(jax.grad(matern))(jnp.zeros(3) + points[0]),
    jax.grad(jax.jit(gram))(points),
    jax.jit(jax.grad(angles))(points),
    jax.jit(jax.grad(drag))(jnp.array([0.0, 0.0])),
    jax.jit(jax.grad(cosines))(points),
    jax.jit(jax.grad(by_column))(points),
    jax.jit(jax.grad(rows))(points),
]
