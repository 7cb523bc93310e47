"""A Flax classifier whose init and training step both run outside jit."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, images):
        features = nn.relu(nn.Conv(128, (3, 3))(images))
        return nn.Dense(10)(features.mean(axis=(1, 2)))


def loss(variables, images):
    return -nn.log_softmax(model.apply(variables, images))[:, 0].mean()


model = Classifier()
images = jnp.zeros((512, 224, 224, 3))
variables = model.init(jax.random.key(0), images)
for _ in range(10_000):
    gradients = jax.grad(loss)(variables, images)
    variables = jax.tree.map(lambda p, g: p - 0.1 * g, variables, gradients)
