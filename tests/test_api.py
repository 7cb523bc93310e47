"""`jaxlint.check` and `jaxlint.assert_clean`."""

import sys

import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.numpy import where

import jaxlint

HUGE = jax.ShapeDtypeStruct((2**14, 2**14), jnp.float32)
GiB = 1 << 30


def summary(findings):
    return [(finding.rule, finding.bytes) for finding in findings]


def evolve(x, steps):
    return jax.lax.scan(lambda c, _: (jnp.sin(c), None), x, length=steps)[0].sum()


@jax.jit
def crossed(mask, x):
    return where(mask, x, 0.0)


def test_check_takes_shapes_arrays_and_static_values():
    (finding,) = jaxlint.check(jax.grad(evolve), HUGE, 8)
    assert (finding.rule, finding.bytes, finding.evidence) == (
        "scan-residuals",
        8 * GiB,
        "declared",
    )
    assert finding.line == evolve.__code__.co_firstlineno + 1
    assert jaxlint.check(evolve, jnp.ones(3), steps=8) == []
    assert summary(jaxlint.check(lambda d: d["x"] + np.ones(d["x"].shape), {"x": HUGE})) == [
        ("input-sized-constant", GiB)
    ]


def test_a_function_that_has_run_before_is_traced_afresh_and_still_works_after():
    mask, x = jnp.ones((5, 1), bool), jnp.arange(5.0)
    for _ in range(2):
        assert crossed(mask, x).sum() == 50
        assert summary(jaxlint.check(crossed, mask, x)) == [("where-broadcast", 100)]
    assert jnp.where is where
    assert np is sys.modules["numpy"]


def test_eager_work_inside_the_function_is_seen():
    net = hk.transform(lambda x: hk.Linear(2**14)(x))
    key = jax.random.key(0)
    for function in (net.init, nn.Dense(2**14).init):
        found = jaxlint.check(lambda x, init=function: init(key, x), HUGE)
        assert summary(found) == [("unjitted-init", GiB)]
    found = jaxlint.check(lambda x: x - jax.grad(lambda x: jnp.sin(x).sum())(x), HUGE)
    assert summary(found) == [("unjitted-grad", GiB)]


def test_a_policy_made_beforehand_is_read():
    block = jax.checkpoint(jnp.sin, policy=jax.checkpoint_policies.save_only_these_names("absent"))
    found = jaxlint.check(jax.grad(lambda x: block(x).sum()), jnp.ones(3))
    assert summary(found) == [("ineffective-remat", None)]


def test_assert_clean():
    jaxlint.assert_clean(jax.jit(jnp.sin), HUGE)
    with pytest.raises(AssertionError, match=r"warning\[scan-residuals\]: this scan keeps 8.0 GiB"):
        jaxlint.assert_clean(jax.grad(evolve), HUGE, 8)


def test_a_check_that_could_not_be_made_is_no_pass():
    def depends_on_values(x):
        return crossed(jnp.ones((int(x.sum()) + 1, 1), bool), jnp.ones(2))

    with pytest.raises(TypeError):
        jaxlint.check(lambda x: x @ jnp.ones(3), HUGE)
    assert summary(jaxlint.check(depends_on_values, HUGE)) == [("unchecked", None)]
    assert jnp.arange(4).sum() == 6


def test_it_sees_compilations_and_leaves_jax_as_it_was():
    def sweep(x):
        return [jax.jit(lambda x, n=n: x * n)(x) for n in range(10)]

    block = jax.block_until_ready
    assert [finding.rule for finding in jaxlint.check(sweep, jnp.ones(2))] == ["recompile"]
    assert jax.block_until_ready is block
    assert float(sweep(1.0)[3]) == 3.0
