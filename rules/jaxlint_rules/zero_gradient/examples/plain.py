import jax
import jax.numpy as jnp

x, labels = jax.random.normal(jax.random.key(0), (8, 4)), jnp.arange(8) % 3
params = {"w": jnp.ones((4, 3)), "b": jnp.ones(3)}


def scores(params):
    return x @ params["w"] + params["b"]


def error_rate(params):
    return jnp.mean(jnp.argmax(jax.nn.log_softmax(scores(params)), axis=-1) != labels)


def rounded(params):
    loss = jnp.sum(jnp.round(scores(params)) ** 2)
    return loss, scores(params).argmax(-1)


def stopped(params):
    return jnp.sum(jax.lax.stop_gradient(scores(params) - 1) ** 2)


def spikes(w):
    step = lambda count, row: (count + jnp.where(row @ w > 0, 1.0, 0.0), None)
    return jax.lax.scan(step, jnp.zeros(3), x)[0].sum()


@jax.jit
def shadowed(params):
    return jax.grad(lambda p: scores(params).sum())(params)  # finding: "does not use"


@jax.jit
def descend(w):
    gradient = jax.grad(lambda w: scores(params).sum())(w)  # finding: "does not use"
    return w - gradient, gradient


@jax.jit
def in_a_scan(w):
    def step(w, _):
        cast = lambda w: w.astype(int).astype(float).sum()
        return w, jax.grad(cast)(w)  # finding: "through `w.astype(int)`"

    return jax.lax.scan(step, w, length=2)[1]


gradients = [
    jax.jit(jax.grad(error_rate))(params),  # finding: "through `argmax`"
    jax.grad(rounded, has_aux=True)(params)[0],  # finding: "through `jnp.round(scores(params))`"
    jax.grad(jax.jit(stopped))(params),  # finding: "through `stop_gradient`"
    jax.jit(jax.grad(spikes))(params["w"]),  # finding: "through `row @ w > 0`"
    jax.grad(lambda b: scores(params).sum())(params["b"]),  # finding: "does not use"
    jax.vmap(jax.grad(jnp.floor))(x[0]),  # finding
    jax.grad(jnp.sign)(x[0, 0]),  # finding
    shadowed(params),
    descend(2 * params["w"])[1],
    in_a_scan(params["w"]),
]
