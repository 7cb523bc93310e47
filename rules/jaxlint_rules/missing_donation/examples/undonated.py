import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp
import optax
from flax import nnx

WIDTH = 4096
batch, optimiser = jnp.ones((2, WIDTH)), optax.sgd(0.1, momentum=0.9)


def diffusion():
    def diffuse(field, source):
        return field + 0.1 * (jnp.roll(field, 1, 0) - field) + source

    advance = jax.jit(diffuse)  # finding: 64MiB
    field, source = jnp.zeros((WIDTH, WIDTH)), jnp.ones((WIDTH, WIDTH))
    for _ in range(100):
        field = advance(field, source)


def wave():
    @jax.jit  # finding: 64MiB
    def leapfrog(previous, current):
        return 2 * current - previous

    previous, current = jnp.zeros((WIDTH, WIDTH)), jnp.ones((WIDTH, WIDTH))
    for _ in range(100):
        previous, current = current, leapfrog(previous, current)


def decoding():
    @jax.jit  # finding: 64MiB
    def decode(cache, token):
        return cache.at[token].add(1.0), token + 1

    cache, token, text = jnp.zeros((WIDTH, WIDTH)), jnp.int32(0), []
    for _ in range(100):
        cache, token = decode(cache, token)
        text.append(token)


def haiku():
    network = hk.transform(lambda: hk.Linear(WIDTH, False, w_init=jnp.zeros)(batch).sum())

    @jax.jit(donate_argnums=0)  # finding: 64MiB
    def step(params, state):
        updates, state = optimiser.update(jax.grad(network.apply)(params, None), state)
        return optax.apply_updates(params, updates), state

    params = jax.jit(network.init)(None)
    state = optimiser.init(params)
    for _ in range(100):
        params, state = step(params, state)


def equinox():
    class Projection(eqx.Module):
        weight: jax.Array

    @eqx.filter_jit  # finding: 64MiB
    def step(model):
        return eqx.apply_updates(model, eqx.filter_grad(lambda m: (batch @ m.weight).sum())(model))

    model = Projection(jnp.zeros((WIDTH, WIDTH)))
    for _ in range(100):
        model = step(model)


def flax():
    @nnx.jit  # finding
    def step(layer, trainer):
        trainer.update(layer, nnx.grad(lambda layer: layer(batch).sum())(layer))

    layer = nnx.Linear(WIDTH, WIDTH, kernel_init=nnx.initializers.zeros, rngs=nnx.Rngs(0))
    trainer = nnx.Optimizer(layer, optimiser, wrt=nnx.Param)
    for _ in range(100):
        step(layer, trainer)


for case in (diffusion, wave, decoding, haiku, equinox, flax):
    case()
