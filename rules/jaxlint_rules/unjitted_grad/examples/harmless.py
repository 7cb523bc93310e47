import jax
import jax.numpy as jnp
from jax.test_util import check_grads


def residual(x):
    return x**3 - 2.0


# Newton's method converges, and leaves the loop, long before the threshold.
root = 1.0
for _ in range(1000):
    root -= residual(root) / jax.grad(residual)(root)
    if abs(residual(root)) < 1e-5:
        break

for _ in range(19):
    jax.grad(residual)(1.0)

for step in range(1000):
    if step % 500 == 0:
        jax.grad(residual)(1.0)
    root = jax.jit(residual)(root)

# A loop that JAX compiles, a loop inside jit, and a gradient that is never run.
jax.lax.fori_loop(0, 1000, lambda _, x: x - jax.grad(residual)(x), 1.0)
jax.jit(lambda x: sum(jax.grad(residual)(x + i) for i in range(30)))(1.0)
jax.eval_shape(jax.grad(lambda x: jnp.sin(x).sum()), jnp.ones((2**14, 2**14)))

# The gradient is as large as its parameter with or without jit.
table = jnp.ones((2**17, 1024))
jax.grad(jnp.sum)(table)

for _ in range(30):
    jax.jvp(residual, (1.0,), (1.0,))
    check_grads(residual, (1.0,), order=1, modes=["rev"], atol=1e9)

# Only the first few turns are eager.
fast = jax.jit(jax.grad(residual))
for step in range(1000):
    slope = jax.grad(residual)(1.0) if step < 5 else fast(1.0)
