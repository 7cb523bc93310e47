import flax.linen as nn
import jax
import jax.numpy as jnp

activations = []


class Probe(nn.Module):
    @nn.compact
    def __call__(self, x):
        hidden = nn.relu(nn.Dense(4)(x))
        activations.append(hidden)  # finding
        return hidden.sum()


jax.jit(Probe().init)(jax.random.key(0), jnp.ones((2, 3)))
print(jnp.mean(activations[-1]))
