import jax
import jax.numpy as jnp
from jax import lax

x = jnp.ones((256, 256))


def eagerly_differentiated(x):
    return lax.scan(lambda c, _: (jnp.sin(c), None), x, length=2048)[0].sum()  # finding: 512MiB


def nested_without_checkpoints(x):
    def outer(c, _):
        return lax.fori_loop(0, 64, lambda _, c: jnp.cos(c), c), None

    return lax.scan(outer, x, length=64)[0].sum()  # finding: 1GiB


def per_example(x):
    return lax.fori_loop(0, 128, lambda _, c: jnp.sin(c), x).sum()  # finding: 512MiB


@jax.jit
def in_a_branch(x):
    def long_way(x):
        return lax.scan(lambda c, _: (jnp.sin(c), None), x, length=4096)[0]  # finding: 1GiB

    return lax.cond(x[0, 0] > 0, long_way, lambda x: x, x).sum()


def backwards_in_batches(rows):
    return lax.map(lambda r: jnp.sin(r + x).sum(), rows, batch_size=8).sum()  # finding: 256MiB


def stacked_layers(x):
    for _ in range(2):
        _, x = lax.scan(lambda c, t: (c, jnp.sin(t)), 0.0, x, reverse=True)  # finding: 256MiB
    return x.sum()


jax.grad(eagerly_differentiated)(x)
jax.jit(jax.grad(nested_without_checkpoints))(x)
jax.jit(jax.vmap(jax.grad(per_example)))(jnp.ones((16, 256, 256)))
jax.jit(jax.grad(in_a_branch))(x)
jax.pmap(jax.grad(backwards_in_batches))(jnp.ones((1, 1024)))
jax.jit(jax.grad(stacked_layers))(jnp.ones((1024, 256, 256)))
