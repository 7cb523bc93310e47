import jax
import jax.numpy as jnp

x = jax.random.normal(jax.random.key(0), (8, 4))
initial = {"w": jnp.ones((4, 1)), "b": jnp.ones(1)}


def predict(params):
    return x @ params["w"] + params["b"]


@jax.jit
def step(params):
    gradient = jax.grad(lambda p: jnp.mean(predict(p) ** 2))(params)
    return jax.tree.map(lambda p, g: p - 0.1 * g, params, gradient)


@jax.jit
def compiled_error(params):
    return jnp.mean(predict(initial) ** 2)  # finding: "`initial`"


def eager_error(params):
    return jnp.mean(predict(initial) ** 2)  # finding: "`initial`"


trained = initial
for _ in range(3):
    trained = step(trained)
errors = [compiled_error(trained), eager_error(trained)]
