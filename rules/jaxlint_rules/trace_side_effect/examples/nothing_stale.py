import collections

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

# Not the same value again.
scale = jax.jit(lambda x: x / size)
for batch in np.ones((100, 4)):
    size = len(batch)
    scale(batch)

# Not types or shadowed names.
params, i = {"w": jnp.ones(3)}, 0


@jax.jit
def zeros(x):
    return jax.tree.map(jnp.zeros_like, params), [x * i for i in range(2)]


for i in range(5):
    params = {"w": params["w"] + 1}
    zeros(1.0)

# Not in a context of the trace.
stack = []


class Frame:
    def __init__(self):
        self.counts = collections.Counter()

    def name(self, kind):
        self.counts[kind] += 1


@jax.jit
def apply(x):
    stack.append(Frame())
    stack[-1].name("linear")
    stack.pop()
    return x


apply(1.0), apply(2.0)


# Not in an initialiser.
class Scale(nn.Module):
    @nn.compact
    def __call__(self, x):
        return x * self.param("w", lambda key: jnp.asarray(np.random.randn(3)))


variables, apply = Scale().init(jax.random.key(0), 1.0), jax.jit(Scale().apply)
apply(variables, 1.0), apply(variables, 2.0)
