import jax
import jax.numpy as jnp
from jax import lax

x = jnp.ones((256, 256))


def simulate(x, length=10_000):
    return lax.scan(lambda c, _: (jnp.sin(c), c), x, length=length)


def only_the_readout_learns(w):
    return jnp.sum((simulate(x)[1] * w) ** 2)


def both_directions(xs):
    def sweep(xs, reverse):
        return lax.scan(lambda c, t: (c + t, c), x, xs, reverse=reverse)[1]

    return sweep(sweep(xs, False), True).sum()


@jax.custom_vjp
def solve(x):
    return simulate(x)[0]


solve.defvjp(lambda x: (simulate(x)[0], None), lambda _, g: (g,))


def accumulate(w, batches):
    def add(total, batch):
        return total + jax.grad(lambda w: jnp.tanh(batch @ w).sum())(w), None

    return lax.scan(add, jnp.zeros_like(w), batches)[0]


jax.jit(jax.grad(only_the_readout_learns))(1.0)
jax.jit(jax.grad(both_directions))(jnp.ones((4096, 256, 256)))
jax.jit(jax.grad(lambda x: solve(x).sum()))(x)
jax.jit(jax.jacfwd(lambda s: simulate(s * x)[0].sum()))(1.0)
jax.jit(accumulate)(x, jnp.ones((10_000, 256, 256)))
# The gradient is dead code.
jax.jit(lambda x: jax.value_and_grad(lambda x: simulate(x)[0].sum())(x)[0])(x)
# This scan is inside JAX, where nobody can checkpoint it.
jax.jit(jax.grad(lambda a: jax.scipy.linalg.expm(a).sum()))(jnp.ones((4096, 4096)))
