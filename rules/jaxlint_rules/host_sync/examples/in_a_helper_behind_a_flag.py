import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    return jnp.tanh(x @ x)


x = step(jnp.ones((64, 64))).block_until_ready()
verbose = True


def report(x):
    if verbose:
        print(x.sum().item())  # finding: "100 times"
        print(x.max().item())


for _ in range(100):
    x = step(x)
    report(x)
