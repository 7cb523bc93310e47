import jax


@jax.jit
def step(x):
    return x + 1


def main():
    jax.block_until_ready(step)(1.0)  # finding
    step.block_until_ready()  # finding
    jax.block_until_ready(step(1.0)), step(1.0).block_until_ready()
