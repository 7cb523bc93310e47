import equinox as eqx
import jax
import jax.numpy as jnp
import optax


def halve(tree):
    return jax.tree.map(lambda leaf: leaf / 2, tree)


def distance(a, b):
    return jnp.abs(a - b).max()


step = jax.jit(halve, donate_argnums=0)


def compared_with_the_start():
    start = jnp.ones(4)
    return distance(step(start), start)  # finding


def never_rebound():
    weights = jnp.ones(4)
    for _ in range(2):
        updated = step(weights)  # finding
    return updated


def average_shares_the_weights():
    weights = {"w": jnp.ones(4)}
    return step({"weights": weights, "average": weights})  # finding


def printed():
    weights = jnp.ones(4)
    step(weights)
    print(weights)  # finding


def closed_over():
    weights = jnp.ones(4)
    penalty = jax.jit(lambda w: distance(w, weights))
    return penalty(step(weights))  # finding


def best_model_kept():
    best = model = eqx.nn.Linear(4, 4, key=jax.random.key(0))
    model = eqx.filter_jit(halve, donate="all")(model)
    return optax.tree.norm(best)  # finding


def best_so_far():
    best = weights = jnp.ones(4)
    least = 1.0
    for _ in range(30):
        weights = step(weights)
        loss = jnp.abs(weights[0] - 0.25)
        if loss < least:
            least, best = loss, weights
    return best + 1  # finding


def on_every_device():
    weights = jnp.ones((1, 4))
    weights = jax.pmap(halve)(weights)
    jax.pmap(halve, donate_argnums=0)(weights)
    return weights.sum()  # finding


cases = [
    compared_with_the_start,
    never_rebound,
    average_shares_the_weights,
    printed,
    closed_over,
    best_model_kept,
    best_so_far,
    on_every_device,
]
if __name__ == "__main__":
    for case in cases:
        case()
