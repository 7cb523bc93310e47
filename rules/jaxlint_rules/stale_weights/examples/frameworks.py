import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import optax
from flax import nnx
from flax.training.train_state import TrainState

x = jax.random.normal(jax.random.key(0), (8, 4))
dense = nn.Dense(1)
variables = dense.init(jax.random.key(1), x)
state = TrainState.create(apply_fn=dense.apply, params=variables, tx=optax.adamw(0.1))
network = hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP([4, 1])(x)))
params = network.init(jax.random.key(2), x)


@jax.jit
def linen_training(state):
    def step(state, _):
        grads = jax.grad(lambda v: state.apply_fn(v, x).sum())(state.params)
        return state.apply_gradients(grads=grads), None

    return jax.lax.scan(step, state, length=3)[0]


@jax.jit
def linen_scores(state):
    return state.apply_fn(variables, x)  # finding: "`state`"


@jax.jit
def haiku_scores(weights):
    return network.apply(params, x)  # finding: "`weights`"


class Mapped(eqx.Module):
    body: object
    head: eqx.nn.Linear

    def __init__(self, keys):
        self.body = jax.vmap(eqx.nn.Linear(4, 4, key=keys[0]))  # finding: "never trained"
        self.head = eqx.nn.Linear(4, 1, key=keys[1])

    def __call__(self, x):
        return jax.vmap(self.head)(self.body(x))


class Remembered(eqx.Module):
    inner: eqx.nn.Linear
    body: object
    head: eqx.nn.Linear

    def __init__(self, keys):
        self.inner = eqx.nn.Linear(4, 4, key=keys[0])
        self.body = lambda x: jax.vmap(self.inner)(x)  # finding: "from before training"
        self.head = eqx.nn.Linear(4, 1, key=keys[1])

    def __call__(self, x):
        return jax.vmap(self.head)(self.body(x))


@eqx.filter_jit
def equinox_step(model):
    grads = eqx.filter_grad(lambda model: model(x).sum())(model)
    return eqx.apply_updates(model, jax.tree.map(jnp.negative, grads))


class Residual(nnx.Module):
    def __init__(self, rngs):
        inner = nnx.Linear(4, 4, rngs=rngs)  # finding: "never trained"
        self.body = lambda x: x + inner(x)
        self.head = nnx.Linear(4, 1, rngs=rngs)


linen_scores(linen_training(state))
slopes = jax.jit(jax.grad(lambda p: network.apply(p, x).sum()))(params)
haiku_scores(optax.apply_updates(params, jax.tree.map(jnp.negative, slopes)))
equinox_step(Mapped(jax.random.split(jax.random.key(3))))
equinox_step(Remembered(jax.random.split(jax.random.key(4))))
nnx.jit(nnx.grad(lambda m: m.head(m.body(x)).sum()))(Residual(nnx.Rngs(5)))
