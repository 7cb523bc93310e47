import jax
import jax.numpy as jnp


def block(h):
    for _head in range(8):
        h = jnp.tanh(h * 0.9 + 0.1)
    return h / h.sum()


@jax.jit
def stack_of_layers(h):
    for _layer in range(12):
        h = block(h)
    return h


@jax.jit
def few_turns_over_many_leaves(tree):
    for _ in range(3):
        scale = tree[0].sum()
        tree = jax.tree.map(lambda leaf, scale=scale: leaf * scale + 1, tree)
    return tree


@jax.jit
def scanned(h):
    return jax.lax.fori_loop(0, 1000, lambda _, h: jnp.tanh(h * 0.9 + 0.1), h)


h = jnp.ones(4)
for _ in range(300):
    h = jax.nn.relu(scanned(stack_of_layers(h)) * 2 + 1)
few_turns_over_many_leaves([h] * 60)
