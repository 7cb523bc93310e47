import jax
import jax.numpy as jnp

x = jnp.linspace(0.0, 2.0, 5)


@jax.custom_jvp
def xlogx(x):
    return jnp.where(x > 0, x * jnp.log(x), 0.0)


xlogx.defjvps(lambda dx, _, x: dx * (1 + jnp.log(jnp.maximum(x, 1e-9))))


def guarded_inputs(x):
    safe = jnp.where(x > 0, x, 1.0)
    twice = jnp.where(x > 0, jnp.log(safe) + 1 / safe + safe**0.3, 0.0)
    clipped = jnp.where(x > 0, jnp.log(jnp.clip(x, 1e-6)), 0.0)
    shifted = jnp.where(x > 0, x * jnp.log(x + 1e-9), 0.0)
    softened = jnp.sqrt(x**2 + 1e-4)
    return (twice + clipped + shifted + jnp.where(softened > 1e-3, 1 / softened, 0.0)).sum()


def always_finite(x):
    elu = jnp.where(x > 0, x, jnp.exp(jnp.minimum(x, 0.0)) - 1) + jnp.nan_to_num(jnp.tanh(x))
    huber = jnp.where(jnp.abs(x) < 1, x**2 / 2, jnp.abs(x) - 0.5)
    swish = jnp.where(x > 0, x / (1 + jnp.exp(-jnp.abs(x))), 0.0)
    share = jnp.where(x > 0, x / x.sum(), 0.0)
    likely = jax.nn.sigmoid(x)
    return (elu + huber + swish + share + jnp.where(likely > 0.5, jnp.log(likely), 0.0)).sum()


def limits_of_the_model(x):
    ratio = jnp.clip(jnp.exp(x), 0.8, 1.2) + jnp.minimum(jnp.exp(x), 100.0)
    shrunk = x / jnp.maximum(jnp.linalg.norm(x), 1.0) + jnp.minimum(1.0, x / (1 + x))
    bounded = jnp.where(jnp.tanh(x) > 0, x, jnp.exp(jnp.tanh(x)))
    floored = jnp.maximum(jnp.sqrt(x**2 + 1e-8), 1e-6) + jnp.clip(jnp.log(x**2 + 1), -100)
    return (ratio + shrunk + bounded + floored).sum()


def unrelated_mask(x, valid):
    return jnp.where(valid, jnp.log(jax.nn.softmax(x)) / jnp.std(x), 0.0).sum()


def masked_by_jax(x, valid):
    scores = jax.nn.log_softmax(x, where=valid) * jax.nn.softmax(x, where=valid)
    return jnp.mean(x, where=valid) + jax.nn.logsumexp(x, where=valid) + scores[-1]


def not_differentiated(w, d):
    outside = w * jnp.where(d > 0, jnp.log(d), 0.0)
    return (outside + jnp.where(d > 0, w + jnp.log(d), 0.0)).sum()


def dropped_by_relu(x):
    h = jax.nn.relu(x)
    return jnp.where(h > 0, jnp.sqrt(h), 0.0).sum()


def safe_length(v):
    is_zero = jnp.all(v == 0)
    return jnp.where(is_zero, 0.0, jnp.linalg.norm(jnp.where(is_zero, 1.0, v)))


def repulsion(x):
    diagonal = jnp.eye(len(x))
    distance = jnp.sqrt((x[:, None] - x) ** 2 + diagonal)
    return jnp.where(diagonal > 0, 0.0, 1 / distance).sum()


def root(x):
    return jnp.where(x > 0, jnp.sqrt(x), 0.0).sum()


value = root(x)
gradients = {
    "own_rule": jax.jit(jax.grad(lambda x: xlogx(x).sum()))(x),
    "guarded_inputs": jax.jit(jax.grad(guarded_inputs))(x),
    "always_finite": jax.jit(jax.grad(always_finite))(x),
    "limits_of_the_model": jax.jit(jax.grad(limits_of_the_model))(x),
    "unrelated_mask": jax.jit(jax.grad(unrelated_mask))(x, x > 1),
    "masked_by_jax": jax.jit(jax.grad(masked_by_jax))(x, x > 1),
    "not_differentiated": jax.jit(jax.grad(not_differentiated))(1.0, x),
    "dropped_by_relu": jax.jit(jax.grad(dropped_by_relu))(x),
    "safe_length": jax.jit(jax.grad(safe_length))(jnp.zeros(3)),
    "repulsion": jax.jit(jax.grad(repulsion))(x),
    "forward_mode": jax.jit(jax.jacfwd(root))(x),
}
