import jax
import jax.numpy as jnp


def main():
    x = jnp.zeros(3)
    for i in range(1000):
        x = jax.jit(jnp.sin)(x)
        if i == 500:
            x.at[0].set(1.0)  # finding


main()
