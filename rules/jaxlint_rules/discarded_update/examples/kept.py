import jax
import jax.numpy as jnp


@jax.jit
def write(x):
    board = jax.new_ref(x)
    board.at[1].set(2.0)
    return board[...]


def fill(x):
    for i in range(3):
        previous = x[i - 1]
        x = x.at[i].set(previous + 1)
    return previous


def later(x):
    def total():
        return x.sum()

    x = x.at[0].set(0.0)
    return total()


x = write(jnp.zeros(3))
fill(x), later(x)
x.at[0].add(1.0).block_until_ready()
seen = {"rows": set()}
seen["rows"].add(0)
