import jax
import jax.numpy as jnp
from jax import grad, tree_leaves  # finding: "`jax.tree_leaves` was removed in JAX 0.6.0"
from jax.config import config  # finding
from jax.experimental.optimizers import sgd  # finding

config.update("jax_enable_x64", False)


def loss(params, x: jnp.DeviceArray):  # finding
    x = jax.ops.index_update(x, 0, 1.0)  # finding
    return jnp.clip(params["w"] * x, a_max=1.0).sum()  # finding: "the argument `a_max`"


def never_called(key: jax.random.KeyArray, x):  # finding
    return jax.random.shuffle(key, x) * jnp.NINF  # finding: "shuffle"  # finding: "NINF"


init, update, params_of = sgd(0.1)
state = init(jax.tree_map(jnp.tanh, {"w": jnp.ones(3)}))  # finding
state = update(0, grad(loss)(params_of(state), jnp.ones(3)), state)
print(len(tree_leaves(state)))
