import flax.linen as nn
import jax
import jax.numpy as jnp

network = nn.RNN(nn.LSTMCell(64))
sequences = jnp.ones((512, 1024, 16))
params = jax.jit(network.init)(jax.random.key(0), sequences)
gradient = jax.jit(jax.grad(lambda params, x: jnp.mean(network.apply(params, x) ** 2)))
jax.block_until_ready(gradient(params, sequences))
