import equinox as eqx
import jax
import jax.numpy as jnp
import optax

x = jax.random.normal(jax.random.key(0), (8, 4))
initial = jax.random.normal(jax.random.key(1), (4, 4))
teacher = jax.random.normal(jax.random.key(2), (4, 4))
optimiser = optax.adamw(0.1)


@jax.jit
def step(state):
    def loss(w):
        distilled = jnp.mean((x @ w - x @ teacher) ** 2)
        return (
            distilled + jnp.mean((x @ w - x @ state["target"]) ** 2) + jnp.sum((w - initial) ** 2)
        )

    updates, moments = optimiser.update(jax.grad(loss)(state["w"]), state["moments"], state["w"])
    w = state["w"] + updates
    return {"w": w, "moments": moments, "target": 0.9 * state["target"] + 0.1 * w}


@jax.jit
def drift(state):
    return jnp.sum((x @ state["target"] - x @ initial) ** 2)


@jax.jit
def teachers_scores(state):
    return x @ teacher


@jax.jit
def baseline(batch):
    return batch @ initial


@jax.jit
def reset(state):
    return 0.5 * initial


def compare(state):
    return jnp.sum(x @ initial) - jnp.sum(x @ state["w"])


def report(distance):
    return distance / jnp.sum(initial)


state = {"w": initial, "moments": optimiser.init(initial), "target": initial}
for _ in range(3):
    state = step(state)
distance = drift(state)
teachers_scores(state), baseline(x[:4] @ state["w"]), compare(state), report(distance), reset(state)


class Probe(eqx.Module):
    body: eqx.nn.Linear
    head: eqx.nn.Linear
    copied: jax.Array

    def __init__(self, keys):
        self.body = eqx.nn.Linear(4, 4, key=keys[0])
        self.head = eqx.nn.Linear(4, 1, key=keys[1])
        self.copied = 2 * eqx.nn.Linear(4, 4, key=keys[2]).weight

    def __call__(self, row):
        return self.head(self.body(self.copied @ row))


probe = Probe(jax.random.split(jax.random.key(3), 3))
is_trained = eqx.tree_at(lambda m: m.head, jax.tree.map(lambda _: False, probe), True)
_, frozen = eqx.partition(probe, is_trained)


@eqx.filter_jit
def fit_head(probe):
    loss = lambda head: jax.vmap(eqx.combine(head, frozen))(x).sum()
    return eqx.apply_updates(probe, eqx.filter_grad(loss)(eqx.filter(probe, is_trained)))


fit_head(fit_head(probe))
