import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random


def two_draws(key):
    return random.normal(key, (4,)), random.normal(key, (4,))  # finding


def noise(key):
    return random.uniform(key, (4,))


def two_calls(key):
    first = noise(key)
    return first, noise(key)  # finding


def same_row(key):
    keys = random.split(key, 3)
    first, _, _ = keys
    return noise(first), noise(keys[0])  # finding


def row_and_whole(key):
    keys = random.split(key, 3)
    return jax.vmap(noise)(keys)[1], noise(keys[1])  # finding


def same_fold(key):
    return noise(random.fold_in(key, 1)), noise(random.fold_in(key, 1))  # finding


def every_leaf(key):
    tree = [jnp.ones(4), jnp.ones(4)]
    return jax.tree.map(lambda leaf: random.normal(key, leaf.shape), tree)  # finding


def never_advanced(key):
    draws = []
    for _ in range(2):
        _, subkey = random.split(key)  # finding
        draws.append(noise(subkey))
    return draws


def closed_over_by_scan(key):
    return lax.scan(lambda _, __: (None, noise(key)), None, length=2)[1]  # finding


def carried_unchanged(key):
    def turn(state):
        i, key, draws = state
        return i + 1, key, draws.at[i].set(noise(key))  # finding

    return lax.while_loop(lambda state: state[0] < 2, turn, (0, key, jnp.zeros((2, 4))))[2]


def in_a_differentiated_scan(key):
    def cell(weights, _):
        _, subkey = random.split(key)  # finding
        draw = noise(subkey)
        return weights * draw, draw

    return jax.vjp(lambda w: lax.scan(cell, w, length=2), jnp.ones(4), has_aux=True)[2]


def under_vmap(key):
    def path(key):
        return random.normal(key, (4,)), random.normal(key, (4,))  # finding

    return jax.vmap(path)(random.split(key, 3))


@jax.jit
def walk(position, key):
    step = random.normal(key, (4,))
    return position + step, step


def same_each_step(key):
    position, steps = jnp.zeros(4), []
    for _ in range(2):
        position, step = walk(position, key)  # finding
        steps.append(step)
    return steps


@jax.jit
def seeded_walk(position):
    step = random.normal(random.key(0), (4,))  # finding
    return position + step, step


def seeded_each_step():
    position, steps = jnp.zeros(4), []
    for _ in range(2):
        position, step = seeded_walk(position)
        steps.append(step)
    return steps


descend = jax.jit(lambda w, x: w - jax.grad(lambda w: jnp.sin(x @ w).sum())(w))


def same_order_each_epoch(key):
    weights, epochs = jnp.ones(8), []
    for _ in range(2):
        epochs.append(np.eye(8)[random.permutation(key, 8)])  # finding
        weights = descend(descend(weights, epochs[-1][:4]), epochs[-1][4:])
    return epochs


def same_batch_each_step(key):
    data, weights, batches = np.eye(8), jnp.ones(8), []
    for _ in range(2):
        batches.append(data[random.randint(key, (4,), 0, 8)])  # finding
        weights = descend(weights, batches[-1])
    return batches


def flow_endpoints(key):
    start = random.normal(key, (4,))
    end = random.normal(key, (4,))  # finding
    return (end - start) + start, start


pairs = {
    "two_draws": two_draws(random.PRNGKey(0)),
    "two_calls": jax.jit(two_calls)(random.key(0)),
    "same_row": jax.jit(same_row)(random.PRNGKey(0)),
    "row_and_whole": jax.jit(row_and_whole)(random.key(0)),
    "same_fold": jax.jit(same_fold)(random.PRNGKey(0)),
    "every_leaf": every_leaf(random.key(0)),
    "never_advanced": never_advanced(random.PRNGKey(0)),
    "closed_over_by_scan": closed_over_by_scan(random.key(0)),
    "carried_unchanged": jax.jit(carried_unchanged)(random.PRNGKey(0)),
    "in_a_differentiated_scan": jax.jit(in_a_differentiated_scan)(random.key(0)),
    "under_vmap": jax.jit(under_vmap)(random.PRNGKey(0)),
    "same_each_step": same_each_step(random.key(0)),
    "same_batch_each_step": same_batch_each_step(random.key(0)),
    "same_order_each_epoch": same_order_each_epoch(random.key(0)),
    "flow_endpoints": flow_endpoints(random.key(0)),
    "seeded_each_step": seeded_each_step(),
}
