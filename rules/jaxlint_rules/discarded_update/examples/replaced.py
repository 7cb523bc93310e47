import jax
import jax.numpy as jnp


@jax.jit
def insert(rows, value):
    return rows.at[0].set(value)


def first_that_fits(x):
    for i in range(3):
        trial = x.at[i].set(0.0)
        if i == 1:
            break
    return trial


def bumped(x):
    totals = []
    for i in range(3):
        moved = x.at[i].add(1.0)
        totals.append(moved.sum())
        moved = x.at[i].add(-1.0)
        totals.append(moved.sum())
    return totals


for size in (2, 3):
    insert(jnp.zeros(size), 1.0)
print(first_that_fits(jnp.ones(3)), bumped(jnp.ones(3)))
