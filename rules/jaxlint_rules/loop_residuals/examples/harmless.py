import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp

x = jnp.ones((1 << 18, 8))


def refine(weights, state):
    return state + jnp.sin(state @ weights) @ weights.T


def checkpointed(weights, state):
    for _ in range(6):
        state = jax.checkpoint(refine)(weights, state)
    return jnp.sum(state**2)


def stacked(stack, state):
    for i in range(6):  # exempt: "60.0 GiB"
        state = refine(stack[i], state)
    return jnp.sum(state**2)


def equinox_layers(layers, state):
    for layer in layers:  # exempt: "60.0 GiB"
        state = state + jax.vmap(layer)(state)
    return jnp.sum(state**2)


@hk.transform
def haiku_layers(state):
    for _ in range(6):  # exempt: "60.0 GiB"
        state = state + hk.nets.MLP([1024, 8], activation=jnp.sin)(state)
    return jnp.sum(state**2)


jax.jit(jax.grad(checkpointed))(jnp.ones((8, 1024)), x)
jax.jit(jax.grad(stacked))(jnp.ones((6, 8, 1024)), x)
keys = jax.random.split(jax.random.key(0), 7)
layers = [eqx.nn.MLP(8, 8, 1024, 1, jnp.sin, key=key) for key in keys[1:]]
eqx.filter_jit(eqx.filter_grad(equinox_layers))(layers, x)
jax.jit(jax.grad(haiku_layers.apply))(jax.jit(haiku_layers.init)(keys[0], x[:1]), None, x)
