import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

compiled_steps, seen = 0, 0


@jax.jit
def step(x):
    global compiled_steps
    compiled_steps += 1  # finding
    return x


@jax.jit
def double(x):
    global seen
    seen += 1  # exempt: "counts traces"
    return 2 * x


@jax.jit
def shake(x):
    return jnp.sum(x, initial=np.random.rand())  # finding


def layer(x):
    first = hk.initializers.Constant(np.random.rand())  # exempt: "initialiser"
    return x * hk.get_parameter("w", (), init=first)


model = hk.transform(layer)
weights, apply = model.init(jax.random.key(0), 1.0), jax.jit(model.apply)
for size in (1, 1, 2):
    step(1.0), double(jnp.ones(size)), shake(1.0), apply(weights, None, 1.0)
print(compiled_steps, seen)
