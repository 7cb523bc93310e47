import flax.linen as nn
import jax
import jax.numpy as jnp
import optax


class Tower(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x):
        for _ in range(4):
            x = nn.tanh(nn.Dense(256)(x))
        return nn.Dense(self.classes)(x)


def train(model, apply):
    def loss(variables):
        return optax.softmax_cross_entropy_with_integer_labels(apply(variables, x), labels).mean()

    jax.jit(jax.grad(loss))(jax.jit(model.init)(jax.random.key(0), x))


x, labels = jnp.ones((64, 256)), jnp.zeros(64, int)
few, many = Tower(10), Tower(2048)
train(few, jax.checkpoint(few.apply))  # finding: "whole model"
# These logits are as large as the layers' residuals, and are freed before those are recomputed.
train(many, jax.checkpoint(many.apply))
