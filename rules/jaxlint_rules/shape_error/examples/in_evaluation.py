import jax
import jax.numpy as jnp


@jax.jit
def predict(weights, images):
    return images @ weights  # finding


weights = jnp.ones((784, 10))
predict(weights, jnp.ones((32, 784)))
predict(weights, jnp.ones((32, 28, 28)))
