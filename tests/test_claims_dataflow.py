"""Run the dataflow rules' examples for real, and prove what their pages say about JAX."""

import runpy
import warnings
import weakref
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxlint_rules
from installed_jax import skip_without_nnx

pytestmark = pytest.mark.filterwarnings(
    "ignore:Some donated buffers", "ignore:Explicitly requested"
)


@pytest.fixture(scope="module", autouse=True)
def _compile_quickly():
    name = "jax_disable_most_optimizations"
    before = jax.config.values[name]
    jax.config.update(name, True)
    yield
    jax.config.update(name, before)


def run(rule, example, **names):
    path = Path(jaxlint_rules.__file__).parent / rule / "examples" / f"{example}.py"
    skip_without_nnx(path)
    return runpy.run_path(str(path), names)


def has_nan(tree):
    return any(np.isnan(leaf).any() for leaf in jax.tree.leaves(tree))


def those(results, condition):
    return [name for name, result in results.items() if condition(result)]


@pytest.mark.parametrize("example", ["plain", "frameworks"])
def test_each_reported_where_has_a_nan_gradient(example):
    gradients = run("where_nan_grad", example)["gradients"]
    assert those(gradients, has_nan) == list(gradients)


def test_the_other_wheres_have_finite_gradients():
    assert those(run("where_nan_grad", "harmless")["gradients"], has_nan) == []


@pytest.mark.parametrize("example", ["plain", "frameworks"])
def test_each_reused_key_repeats_its_draws(example):
    pairs = run("key_reuse", example)["pairs"]
    assert those(pairs, lambda pair: np.array_equal(*pair) and np.std(pair[0]) > 0) == list(pairs)


@pytest.mark.parametrize("example", ["plain", "frameworks"])
def test_each_reported_gradient_is_zero(example):
    gradients = run("zero_gradient", example)["gradients"]
    assert gradients
    assert not any(np.any(leaf) for leaf in jax.tree.leaves(gradients))


@pytest.mark.parametrize("example", ["plain", "squared", "frameworks", "harmless"])
def test_singular_gradients_and_no_others_are_not_finite(example):
    for gradient in run("singular_grad", example)["gradients"]:
        is_finite = all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
        assert is_finite == (example == "harmless")


def test_stale_weights_give_the_untrained_error():
    names = run("stale_weights", "plain")
    before, after = (jnp.mean(names["predict"](names[p]) ** 2) for p in ("initial", "trained"))
    assert np.allclose(names["errors"], before)
    assert after < before / 2


def test_jax_checks_only_typed_keys_for_reuse():
    draw_twice = jax.jit(lambda key: jax.random.bits(key) + jax.random.bits(key))
    with jax.debug_key_reuse(True):
        draw_twice(jax.random.PRNGKey(0))
        with pytest.raises(jax.errors.KeyReuseError):
            draw_twice(jax.random.key(0))


def test_crossed_losses_ignore_which_target_belongs_to_which_input():
    example = run("outer_broadcast", "crossed")
    reordered = jnp.sort(example["y"])
    for name, loss in example["losses"].items():
        assert np.isclose(loss(reordered), example["results"][name]), name


@pytest.mark.parametrize("loss", [optax.huber_loss, optax.sigmoid_binary_cross_entropy])
def test_optax_losses_broadcast_silently(loss):
    assert jax.eval_shape(loss, np.ones((8, 1)), np.ones(8)).shape == (8, 8)


def test_indices_out_of_range_are_clamped_dropped_or_filled():
    results = run("out_of_bounds_index", "overruns")["results"]
    expected = {
        "constant": 3,
        "too_negative": 0,
        "swapped_axes": 10,
        "dropped_write": [0, 1, 2, 3],
        "neighbours": [1, 2, 3, 3],
        "labels_from_one": [1, 6, 11],
        "counted_loop": [0, 1, 1, 2],
        "scanned": [0, 2, 3, 4],
        "windows": [[0, 1], [1, 2], [2, 3], [3, 3]],
        "last_window": [2, 3],
        "drawn_step": [3] * 8,
        "upwind": [1, 2, 3, 3],
        "springs": [2, 6, 9],
        "last_step": 3,
        "previewed": [0, 1],
        "end_shown": [2, 3, 3, 3],
    }
    assert has_nan(results.pop("embedding"))
    assert {name: result.tolist() for name, result in results.items()} == expected
    assert has_nan(jnp.take(jnp.ones(2), 2))
    assert has_nan(jnp.take_along_axis(jnp.ones(2), np.array([2]), 0))


def test_a_mask_on_the_output_does_not_keep_a_filled_nan_out():
    results = run("out_of_bounds_index", "masked_too_late")["gradients"]
    assert those(results, has_nan) == ["too_late", "by_product"]


def test_discarded_updates_change_nothing():
    statements = run("discarded_update", "statements")
    assert not statements["counts"].any()
    assert not statements["cache"].keys[...].any()
    lost = run("discarded_update", "lost_results")
    ones = [statements["field"], lost["grid"], lost["buffer"].items, *lost["rows"]]
    assert set(np.concatenate(ones)) == {1}
    assert [grid.tolist() for grid in lost["last_only"]] == [[1, 1, 1, 1, 0]] * 2


def test_each_use_after_donation_raises():
    for case in run("use_after_donation", "deleted")["cases"]:
        with pytest.raises((RuntimeError, ValueError), match=r"deleted|donate"):
            jax.block_until_ready(case())


def test_the_other_donations_are_safe():
    assert run("use_after_donation", "harmless")["weights"].is_deleted()


def test_an_ignored_argument_is_not_deleted():
    x = jnp.ones(4)
    jax.jit(lambda x: jnp.zeros(4), donate_argnums=0)(x)
    assert not x.is_deleted()


def test_each_reported_step_holds_old_state_that_nothing_needs():
    wasted = []

    def one_turn(_):
        """Stands in for `range`, and measures the arrays that outlast a step only to be freed."""
        before = jax.live_arrays()
        yield 0
        kept = [(weakref.ref(array), array.nbytes) for array in before if not array.is_deleted()]
        del before
        wasted.append(sum(size for array, size in kept if array() is None) >> 20)

    run("missing_donation", "undonated", range=one_turn)
    assert wasted == [64, 64, 64, 64, 64, 128]


def test_donation_halves_the_memory_of_replaced_state():
    layer, optimiser = nn.Dense(1024), optax.adam(0.1)
    batch = np.ones((1, 1024), np.float32)
    params = jax.eval_shape(layer.init, jax.random.key(0), batch)

    def step(params, state):
        gradient = jax.grad(lambda params: layer.apply(params, batch).sum())(params)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(params, updates), state

    def held(**options):
        lowered = jax.jit(step, **options).lower(params, jax.eval_shape(optimiser.init, params))
        use = lowered.compile().memory_analysis()
        return use.argument_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes

    assert held() == pytest.approx(2 * held(donate_argnames=("params", "state")), rel=0.01)


def count_equations(jaxpr):
    bodies = (equation.params["jaxpr"] for equation in jaxpr.eqns if "jaxpr" in equation.params)
    return len(jaxpr.eqns) + sum(map(count_equations, bodies))


def test_each_reported_loop_is_hundreds_of_equations():
    programs = run("unrolled_loop", "unrolled")["programs"]
    sizes = {name: count_equations(jax.make_jaxpr(f)().jaxpr) for name, f in programs.items()}
    assert those(sizes, lambda size: size >= 200) == list(programs)


def test_a_compiled_loop_holds_its_body_once():
    def thousand_turns(h):
        return jax.lax.fori_loop(0, 1000, lambda _, h: jnp.tanh(h + 1), h)

    assert count_equations(jax.make_jaxpr(thousand_turns)(1.0).jaxpr) < 10


def test_each_reported_promotion_gives_float32():
    results = run("dtype_promotion", "promoted")["results"]
    assert those(results, lambda result: result.dtype == jnp.float32) == list(results)


def test_only_weakly_typed_operands_keep_half_precision():
    x = jnp.ones(1, jnp.bfloat16)
    weak = (0.5, jnp.sqrt(4), jnp.array(2.0), jnp.full(1, 0.1))
    strong = (np.sqrt(4), np.ones(1), jnp.zeros(1), jnp.array([2.0]))
    assert {(x * operand).dtype.name for operand in weak} == {"bfloat16"}
    assert {(x * operand).dtype.name for operand in strong} == {"float32"}


def test_float64_without_x64_only_warns():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        total = run("dtype_promotion", "narrowed")["total"]
    assert (total.dtype, float(total)) == (jnp.float32, 1e8)
    assert any("float64" in str(warning.message) for warning in seen)
