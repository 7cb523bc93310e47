import equinox as eqx
import jax
import jax.numpy as jnp


@eqx.filter_jit
def repeat(layer, x, times):
    for _ in range(int(times)):  # finding
        x = layer(x)
    return x


repeat(eqx.nn.Linear(2, 2, key=jax.random.key(0)), jnp.ones(2), jnp.array(3))
