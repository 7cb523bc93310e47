import jax


@jax.jit
def step(x):
    return x + 1


def main():
    for rate in range(100):
        jax.jit(lambda x: x * rate)(1.0)  # finding
        jax.jit(step)(1.0)
