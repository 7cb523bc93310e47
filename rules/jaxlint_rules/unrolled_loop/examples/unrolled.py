import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp

key = jax.random.key(0)


def rollout(state, steps):
    for step in range(steps):  # finding
        state = state + 0.01 * jnp.sin(state)
        if step % 10 == 0:
            state = state / 2
    return state.sum()


def row_by_row(rows):
    return jnp.stack([jnp.tanh(row + 1).sum() for row in rows])  # finding


def series(x):
    return sum(jnp.sin(k * x) / k for k in range(1, 71))  # finding


def all_pairs(x):
    totals = []
    for a in x:
        products = [a * b for b in x]  # finding
        totals.append(jnp.stack(products).sum())
    return totals


def newton(x, steps):
    for _ in range(2):
        while steps:  # finding
            x, steps = (x + 2 / x) / 2, steps - 1
        x = x + 1
    return x


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, sequence):
        cell, hidden = nn.Dense(4), jnp.zeros(4)
        for t in range(len(sequence)):  # finding
            hidden = jnp.tanh(cell(hidden) + sequence[t])
        return hidden


@eqx.filter_jit
def encode(cell, sequence):
    hidden = jnp.zeros(4)
    for item in sequence:  # finding
        hidden = cell(item, hidden)
    return hidden


variables, gru = Recurrent().init(key, jnp.ones((1, 4))), eqx.nn.GRUCell(4, 4, key=key)
programs = {
    "rollout": lambda: jax.jit(jax.grad(rollout), static_argnums=1)(jnp.ones(4), 70),
    "row_by_row": lambda: jax.jit(jax.vmap(row_by_row))(jnp.ones((2, 70, 4))),
    "series": lambda: jax.jit(series)(jnp.ones(4)),
    "all_pairs": lambda: jax.jit(all_pairs)(jnp.ones(16)),
    "newton": lambda: jax.jit(newton, static_argnums=1)(1.0, 70),
    "linen": lambda: jax.jit(Recurrent().apply)(variables, jnp.ones((50, 4))),
    "equinox": lambda: encode(gru, jnp.ones((50, 4))),
}
if __name__ == "__main__":
    for program in programs.values():
        program()
