from functools import partial

import jax
import jax.numpy as jnp
import numpy

rng = numpy.random.default_rng(0)
embeddings = rng.normal(size=(20_000, 512))
queries = jnp.ones((8, 512))


@jax.jit
def nearest(queries):
    return (queries @ embeddings.T).argmax(axis=1)  # finding: "`embeddings` (f32"


def weighted(weights, x):
    return jnp.dot(x, weights)


def inside_a_branch(x):
    return jax.lax.cond(x.sum() > 0, lambda: x @ lookup, lambda: x)  # finding: 16MiB


lookup = numpy.eye(2048, dtype="float32")
nearest(queries)
jax.jit(partial(weighted, numpy.random.rand(512, 2**20)))(queries)  # finding: 2GiB
jax.jit(inside_a_branch).lower(jax.ShapeDtypeStruct((4, 2048), "float32")).compile()
