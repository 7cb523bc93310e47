import jax
import jax.numpy as jnp


# Method in while loop.
class Solver:
    def _step(self, x):
        return x / 2

    def step(self, x):
        return jax.jit(self._step)(x)  # finding: "50 times: a new function is jitted"


x, solver, n = jnp.ones(2), Solver(), 0
while n < 50:
    x, n = solver.step(x), n + 1

# On some iterations.
step, x = jax.jit(lambda x: x / 2), jnp.ones(2)
for i in range(5000):
    x = step(x)
    if i % 100 == 0:
        jax.jit(lambda x: x.sum())(x)  # finding: "at least 9 times"
