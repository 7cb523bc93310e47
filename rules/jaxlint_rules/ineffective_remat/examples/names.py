import jax
import jax.numpy as jnp
from jax import checkpoint_policies as policies
from jax.ad_checkpoint import checkpoint_name


@jax.custom_vjp
def gate(x, w):
    return jax.nn.sigmoid(x @ w)


def gate_forward(x, w):
    y = jax.nn.sigmoid(x @ w)
    return y, (x, w, y)


def gate_backward(saved, g):
    x, w, y = saved
    g = g * y * (1 - y)
    return g @ w.T, x.T @ g


gate.defvjp(gate_forward, gate_backward)


def feed_forward(x, w):
    return jnp.tanh(checkpoint_name(x @ w, "hidden")), None


def gated(x, w):
    opened = checkpoint_name(gate(x, w).reshape(x.shape), "opened")  # finding: 32KiB
    return x * opened, None


def train(layer, policy):
    def loss(weights):
        return jax.lax.scan(jax.checkpoint(layer, policy=policy), jnp.ones((64, 128)), weights)[0]

    return jax.jit(jax.grad(lambda weights: loss(weights).sum()))(jnp.ones((4, 128, 128)))


train(feed_forward, policies.save_only_these_names("hidden", "hiden"))  # finding
train(feed_forward, policies.save_any_names_but_these("logits"))  # finding
misspelt = policies.save_only_these_names("Hidden")  # finding
train(feed_forward, policies.save_from_both_policies(policies.dots_saveable, misspelt))
train(gated, policies.save_only_these_names("opened"))
