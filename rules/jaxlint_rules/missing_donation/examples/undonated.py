import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp
import optax
from flax import nnx

WIDTH = 4096
key, batch, optimiser = jax.random.key(0), jnp.ones((2, WIDTH)), optax.sgd(0.1, momentum=0.9)


def diffuse(field, source):
    return field + 0.1 * (jnp.roll(field, 1, 0) - field) + source


advance = jax.jit(diffuse)  # finding: 64MiB
field, source = jnp.zeros((WIDTH, WIDTH)), jnp.ones((WIDTH, WIDTH))
for _ in range(100):
    field = advance(field, source)


@jax.jit  # finding: 64MiB
def leapfrog(previous, current):
    return 2 * current - previous


previous, current = jnp.zeros((WIDTH, WIDTH)), jnp.ones((WIDTH, WIDTH))
for _ in range(100):
    previous, current = current, leapfrog(previous, current)

network = hk.without_apply_rng(hk.transform(lambda x: hk.Linear(WIDTH, with_bias=False)(x).sum()))


@jax.jit(donate_argnums=0)  # finding: 64MiB
def haiku_step(params, state):
    updates, state = optimiser.update(jax.grad(network.apply)(params, batch), state)
    return optax.apply_updates(params, updates), state


params = jax.jit(network.init)(key, batch)
state = optimiser.init(params)
for _ in range(100):
    params, state = haiku_step(params, state)


@eqx.filter_jit  # finding: 64MiB
def equinox_step(model):
    return eqx.apply_updates(model, eqx.filter_grad(lambda m: -m(batch[0]).sum())(model))


model = eqx.nn.Linear(WIDTH, WIDTH, use_bias=False, key=jax.random.key(1))
for _ in range(100):
    model = equinox_step(model)


@nnx.jit  # finding
def nnx_step(layer, trainer, batch):
    trainer.update(layer, nnx.grad(lambda layer: layer(batch).sum())(layer))


layer = nnx.Linear(WIDTH, WIDTH, rngs=nnx.Rngs(0))
trainer = nnx.Optimizer(layer, optimiser, wrt=nnx.Param)
for _ in range(100):
    nnx_step(layer, trainer, batch)
