"""What the rules' pages say about JAX, checked on the JAX that is installed, with no dry run."""

import gc
import weakref

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.ad_checkpoint import checkpoint_name

from installed_jax import EMBEDS

X = jax.ShapeDtypeStruct((512, 512), jnp.float32)
MiB = 1 << 20


def compiled(function, *arguments):
    # The CPU compiler otherwise removes the barriers that make a checkpoint work.
    options = {"xla_disable_hlo_passes": "cse_barrier_expander"}
    return jax.jit(function).lower(*arguments).compile(options)


def temporaries(function, *arguments):
    return compiled(function, *arguments).memory_analysis().temp_size_in_bytes


def matmuls(function, *arguments):
    return jax.jit(function).lower(*arguments).as_text().count("dot_general")


@pytest.mark.parametrize("place", [np.asarray, jnp.asarray])
def test_a_constant_is_embedded_or_passed_wherever_it_is(place):
    table = place(np.random.default_rng(0).random(X.shape, np.float32))
    assert (len(jax.jit(lambda x: x * table).lower(X).as_text()) > MiB) == EMBEDS


def test_a_numpy_constant_outlives_its_last_name():
    made = []

    @jax.jit
    def function(x):
        noise = np.random.default_rng(0).random(x.shape, np.float32)
        made.append(weakref.ref(noise))
        return x * noise

    function(jnp.ones(X.shape))
    gc.collect()
    assert made[0]() is not None


def test_scalars_and_jax_numpy_make_no_constant():
    assert not jax.make_jaxpr(lambda x: jnp.where(x > 0, 0.0, jnp.zeros(x.shape)))(X).consts
    assert jax.make_jaxpr(lambda x: jnp.where(x > 0, np.zeros(x.shape), x))(X).consts


def test_jit_drops_the_forward_pass_of_init():
    batch = jax.ShapeDtypeStruct((2**20, 64), jnp.float32)
    assert temporaries(nn.Dense(256).init, jax.random.key(0), batch) < MiB


def test_a_jit_inside_a_gradient_still_hands_its_residuals_out():
    def loss(w, x):
        return jnp.sin(w * x).sum()

    _, pull_back = jax.vjp(jax.jit(lambda w: loss(w, jnp.ones(X.shape))), 1.0)
    assert sum(np.size(leaf) * 4 for leaf in jax.tree.leaves(pull_back)) >= MiB


def scanned(body, wrap=lambda body: body, length=256):
    return lambda x: jax.lax.scan(wrap(lambda c, t: (body(c, t, x), None)), x, jnp.ones(length))[0]


def test_a_checkpoint_on_the_body_helps_unless_the_carry_is_needed():
    def kept(function):
        return temporaries(jax.grad(lambda x: function(x).sum()), X) / MiB

    def adds(carry, t, x):
        return carry + jnp.sin(x * t)

    def evolves(carry, _t, _x):
        return jnp.sin(carry)

    assert kept(scanned(adds)) >= 256
    assert kept(scanned(adds, jax.checkpoint)) < 8
    assert kept(scanned(evolves, jax.checkpoint)) >= 256
    inner = scanned(evolves, jax.checkpoint, 16)
    assert 32 <= kept(scanned(lambda carry, *_: inner(carry), jax.checkpoint, 16)) < 40


def test_scan_residual_bytes_are_what_jax_saves(project):
    function = "lambda x: jax.lax.scan(lambda c, _: (jnp.tanh(c @ x), None), x, length=64)[0].sum()"
    project.configure("thresholds.scan-residuals = { bytes = 1 }")
    project.script(f"jax.jit(jax.grad({function}))(jnp.ones((32, 32)))")
    _, pull_back = jax.vjp(eval(function), jnp.ones((32, 32)))
    stacks = {id(leaf): leaf.nbytes for leaf in jax.tree.leaves(pull_back) if leaf.ndim == 3}
    assert [finding.bytes for finding in project.lint().findings] == [sum(stacks.values())]


def test_a_checkpoint_round_everything_saves_nothing():
    def block(x, w):
        return jnp.tanh(jax.nn.gelu(x @ w) @ w.T)

    def loss(weights, x, block=block):
        for w in weights:
            x = block(x, w)
        return x.sum()

    arguments = [jax.ShapeDtypeStruct((16, 512), "float32")] * 8, np.ones((4096, 16), "float32")
    plain = temporaries(jax.grad(loss), *arguments)
    assert temporaries(jax.grad(jax.checkpoint(loss)), *arguments) > 0.9 * plain
    by_block = jax.grad(lambda *a: loss(*a, jax.checkpoint(block)))
    assert temporaries(by_block, *arguments) < 0.5 * plain


def test_only_a_name_that_occurs_and_is_on_a_residual_avoids_recomputing():
    def count(layer, name):
        policy = jax.checkpoint_policies.save_only_these_names(name)
        return matmuls(
            jax.value_and_grad(lambda x: jax.checkpoint(layer, policy=policy)(x).sum()), X
        )

    def plain(x):
        return jnp.sin(checkpoint_name(x @ x, "kept"))

    def custom(on_residual):
        function = jax.custom_vjp(lambda x: x @ x)
        name = (lambda y: checkpoint_name(y, "kept")) if on_residual else (lambda y: y)
        function.defvjp(lambda x: (name(x @ x),) * 2, lambda y, g: (y * g,))
        return lambda x: jnp.sin(checkpoint_name(function(x), "kept"))

    assert count(plain, "misspelt") == count(plain, "kept") + 1
    assert count(custom(False), "kept") == count(custom(True), "kept") + 1
