import jax
import jax.numpy as jnp

square = jax.jit(lambda a: a @ a)
for n in [8, 16, 32, 64, 128, 256, 512, 1024]:
    print(square(jnp.ones((n, n))))
