import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

traces, scopes, tables = 0, [], {}


class Counter(nnx.Module):
    def __init__(self):
        self.calls = nnx.Variable(jnp.zeros(()))

    def __call__(self):
        self.calls[...] += 1


def table(size):
    if size not in tables:
        tables[size] = np.hanning(size)
    return tables[size]


@jax.jit
def step(state, key):
    global traces
    traces += 1  # exempt: "counts traces"
    scopes.append("step")
    projection = np.random.default_rng(0).normal(size=(3, 3))
    keys = iter(jax.random.split(key))
    state["x"] = state["x"] @ projection * table(3) + jax.random.normal(next(keys))
    scopes.pop()
    return state


@jax.jit
def initialise():
    return {"x": jnp.asarray(np.random.randn(3))}


state, counter, count = initialise(), Counter(), nnx.jit(lambda counter: counter())
for i in range(10):
    state = step(state, jax.random.key(i))
    table(i + 4)
    count(counter)
assert traces == 1
