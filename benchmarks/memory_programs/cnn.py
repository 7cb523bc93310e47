import flax.linen as nn
import jax
import jax.numpy as jnp


class Network(nn.Module):
    @nn.compact
    def __call__(self, x):
        for features in (16, 32, 32):
            x = nn.avg_pool(nn.relu(nn.Conv(features, (3, 3))(x)), (2, 2), (2, 2))
        return nn.Dense(10)(x.reshape(len(x), -1))


images = jnp.ones((1024, 64, 64, 3))
params = jax.jit(Network().init)(jax.random.key(0), images)
gradient = jax.jit(jax.grad(lambda params, x: jnp.mean(Network().apply(params, x) ** 2)))
jax.block_until_ready(gradient(params, images))
