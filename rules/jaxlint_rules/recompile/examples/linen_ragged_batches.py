import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

model = nn.Dense(2)
variables = jax.jit(model.init)(jax.random.key(0), jnp.ones((1, 3)))
apply = jax.jit(model.apply)
rng = np.random.default_rng(0)
for _ in range(40):
    apply(variables, np.ones((rng.integers(5, 60), 3), np.float32))  # finding
