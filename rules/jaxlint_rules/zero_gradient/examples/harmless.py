import jax
import jax.numpy as jnp

x = jnp.linspace(0, 1, 4)
params = {"body": jnp.ones((4, 4)), "head": jnp.ones(4)}


def frozen_body(params):
    return jax.lax.stop_gradient(x @ params["body"]) @ params["head"]


def straight_through(w):
    return jnp.sum(x * (w + jax.lax.stop_gradient(jnp.round(w) - w)))


@jax.custom_jvp
def spike(v):
    return (v > 0).astype(v.dtype)


spike.defjvps(lambda tangent, _, v: tangent * jax.nn.sigmoid(v))


def temporal_difference(params):
    values = params["body"] @ x
    return (values[0] - jax.lax.stop_gradient(values[values.argmax()])) ** 2


def residual(w):
    steady = lambda position, time: jnp.sin(position @ w)
    rate = jax.grad(steady, argnums=1)(x, 0.5)  # exempt: "higher derivative"
    return rate + steady(x, 0.5)


for loss in (frozen_body, temporal_difference):
    jax.jit(jax.grad(loss))(params)
for loss in (straight_through, residual, lambda w: spike(w).sum()):
    jax.jit(jax.grad(loss))(params["head"])

curvature = jax.grad(jax.grad(lambda t: 3 * t))(1.0)  # exempt: "higher derivative"
force = jax.grad(lambda q, p: p @ p)(x, 2 * x)  # exempt: "partial derivative"
flat = jax.hessian(jnp.sum)(x), jax.jacrev(jnp.round)(x), jax.vjp(jnp.floor, x)[1](x)
rates = jax.vmap(jax.grad(lambda s, t: jnp.sin(s), argnums=1))(x, x)  # exempt: "partial derivative"
