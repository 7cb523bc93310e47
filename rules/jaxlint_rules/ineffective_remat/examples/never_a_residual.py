import jax
import jax.numpy as jnp
from jax import checkpoint_policies as policies
from jax.ad_checkpoint import checkpoint_name

offload = policies.save_and_offload_only_these_names(
    names_which_can_be_saved=[],
    names_which_can_be_offloaded=["in", "out"],
    offload_src="device",
    offload_dst="pinned_host",
)


def offloaded(x, w):
    x = jnp.sin(checkpoint_name(x @ w, "in"))
    return checkpoint_name(x + jnp.tanh(x @ w), "out")  # finding: "never a residual"


def only_added(x, w):
    return x + checkpoint_name(jnp.tanh(x @ w), "branch")  # finding: "never a residual"


def one_of_two(x, w):
    hidden = jax.lax.cond(x[0, 0] > 0, lambda: jnp.sin(checkpoint_name(x @ w, "up")), lambda: x)
    return x + checkpoint_name(hidden @ w, "down")


def train(layer, policy):
    block = jax.checkpoint(layer, policy=policy)
    return jax.jit(jax.grad(lambda w: block(block(x, w), w).sum()))(jnp.eye(128))


x = jnp.ones((64, 128))
train(offloaded, offload)
train(only_added, policies.save_only_these_names("branch"))
train(one_of_two, policies.save_only_these_names("up", "down"))
