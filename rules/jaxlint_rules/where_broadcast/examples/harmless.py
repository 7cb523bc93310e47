import jax.numpy as jnp
import numpy as np

scores, flags = jnp.ones(1000), jnp.ones(1000, bool)


def as_column(x):
    return x.reshape(-1, 1)


def table(rows, columns):
    return jnp.where(rows, columns, 0.0)


def named_first(flags, scores):
    rows = flags[:, jnp.newaxis]
    rivals = ~rows
    return jnp.where(rivals, scores, 0.0)  # exempt


def choose(condition, values, fallback):
    return jnp.where(condition, values, fallback)


jnp.where(flags[:, None], scores, 0.0).sum(axis=0)
jnp.where(flags[:, None], scores[None, :], 0.0).sum()
jnp.log(jnp.where(flags[:, None], scores, 1.0).sum(axis=0)).mean()
named_first(flags, scores)
table(flags[:, None], scores)
jnp.where(jnp.expand_dims(flags, 1), scores, 0.0)
jnp.where(as_column(flags), scores, 0.0)
column = jnp.ones((1000, 4)).max(axis=1, keepdims=True)
jnp.where(column > 0, column.T, 0.0)
# One row of defaults for every row, and a mask that fits a square operand.
jnp.where(column > 0, jnp.ones(4), 0.0)
jnp.where(column > 0, scores, jnp.ones((1000, 1000)))

# Data that happens to be uniform, an array that sets the result's shape, and a small one.
image = jnp.ones((1024, 1024))
choose(image > 0, image, np.zeros((1024, 1024)))
jnp.where(True, 1.0, np.zeros((1024, 1024)))
jnp.where(flags[:3], scores[:3], np.zeros(3))
jnp.where(image > 0, image, jnp.zeros_like(image))
border = np.zeros((1024, 1024))
border[0] = 1
jnp.where(image > 0, image, border)


class Grid:
    def __init__(self, side):
        self.rows, self.columns = jnp.arange(side)[:, None], jnp.arange(side)

    def lower_half(self):
        return jnp.where(self.rows > 3, self.columns, 0)


Grid(128).lower_half()
