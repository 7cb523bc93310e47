"""The Python API runs what a call leaves for later, and never passes what it did not run."""

import asyncio
import functools
import itertools
import runpy
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import pytest

import jaxlint
from jaxlint import registry

COLUMN, ROW = jnp.ones((64, 1)), jnp.ones(64)
LARGE = jax.ShapeDtypeStruct((2048, 2048), jnp.float32)


def rules(function, *arguments):
    return [finding.rule for finding in jaxlint.check(function, *arguments)]


def crossed(mask, x):
    return jnp.where(mask > 0, x, 0.0).sum()


def generator(mask, x):
    yield x + 1
    yield crossed(mask, x)


async def coroutine(mask, x):
    await asyncio.sleep(0.001)
    return crossed(mask, x)


async def async_generator(mask, x):
    await asyncio.sleep(0)
    yield crossed(mask, x)


def nested(mask, x):
    return {"total": x.sum(), "losses": (crossed(mask, x) for _ in range(2))}


def mapped(mask, x):
    return map(functools.partial(crossed, mask), [x])


@pytest.mark.parametrize("function", [generator, coroutine, async_generator, nested, mapped])
def test_what_is_left_to_the_caller_is_run(function):
    assert rules(function, COLUMN, ROW) == ["where-broadcast"]
    assert rules(function, ROW, ROW) == []


async def test_a_coroutine_is_run_from_within_an_event_loop():
    loop = asyncio.get_running_loop()
    assert rules(coroutine, COLUMN, ROW) == ["where-broadcast"]
    assert asyncio.get_running_loop() is loop


@pytest.mark.filterwarnings("ignore:Python iterable type")
def test_the_callers_own_generator_is_left_alone():
    batches = (n for n in range(3))
    assert rules(lambda x, rest: (x + next(rest, 0), rest), ROW, batches) == []
    assert list(batches) == [2]  # The function runs eagerly, and then traced.


def test_an_endless_generator_is_unchecked_only_if_work_is_left():
    def steady(x):
        while True:
            yield jnp.sin(x)

    def warming_up(mask, x):
        for step in itertools.count():
            yield x + 1
            if step > 5000:
                yield crossed(mask, x)

    assert rules(steady, ROW) == []
    assert rules(warming_up, COLUMN, ROW) == ["unchecked"]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.grad, functools.partial])
def test_a_returned_function_is_unchecked(wrap):
    def make_step(x):
        def step(mask):
            return crossed(mask, x)

        return x + 1, wrap(step)

    (finding,) = jaxlint.check(make_step, ROW)
    assert (finding.rule, finding.line) == ("unchecked", make_step.__code__.co_firstlineno + 1)
    assert "`step` is returned" in finding.message
    assert "jaxlint.check" in finding.help


def test_a_returned_model_or_a_function_that_ran_is_not():
    def make_model(key):
        return eqx.nn.MLP(2, 2, 2, 1, activation=lambda x: jnp.maximum(x, 0), key=key)

    assert rules(make_model, jax.random.key(0)) == []
    assert rules(lambda x: (crossed(x, x), crossed), ROW) == []


def test_a_swallowed_error_is_unchecked_if_it_cost_jax_work():
    def needs_data(mask, x):
        x = x + 1
        try:
            return crossed(mask, x * len(memoryview(x)))
        except TypeError:
            return x

    def fails_within(mask, x):
        try:
            return jax.grad(lambda x: crossed(mask, x @ jnp.ones(3)))(x + 1)
        except Exception:
            return None

    def has_an_option(x):
        try:
            import no_such_package  # noqa: F401
        except ImportError:
            return x + 1

    tracer = sys.gettrace()
    assert rules(needs_data, COLUMN, ROW) == ["unchecked"]
    assert rules(fails_within, COLUMN, ROW) == ["unchecked"]
    assert rules(has_an_option, ROW) == []
    assert sys.gettrace() is tracer


def test_a_branch_on_a_made_up_value_is_no_pass():
    def branch(large, mask, x):
        if (large @ large).sum() > 3:
            return crossed(mask, x)
        return None

    def through_a_float(large, mask, x):
        total = float((large @ large).sum())
        if total > 1e9:
            return crossed(mask, x)
        return None

    def only_logs(large):
        print(float((large @ large).sum()))
        return large + 1

    assert rules(branch, LARGE, COLUMN, ROW) in (["unchecked"], ["where-broadcast"])
    assert rules(through_a_float, LARGE, COLUMN, ROW) == ["unchecked"]
    assert rules(only_logs, LARGE) == []


def test_a_call_that_does_no_jax_work_is_unchecked():
    with pytest.raises(AssertionError, match=r"warning\[unchecked\].*did no JAX work"):
        jaxlint.assert_clean(lambda x: x.shape, ROW)
    assert rules(len, ROW) == ["unchecked"]
    with pytest.raises(TypeError, match="checks a function"):
        jaxlint.check(ROW)


def test_a_function_with_no_file_is_still_accounted_for():
    assert rules(eval("lambda x: x.shape"), ROW) == ["unchecked"]


def test_a_rule_that_fails_is_unchecked(monkeypatch):
    monkeypatch.setattr("jaxlint_rules.scan_residuals.stacked_residuals", lambda graph: 1 / 0)
    (finding,) = jaxlint.check(crossed, ROW, ROW)
    assert finding.rule == registry.UNCHECKED
    assert "the rule scan-residuals failed" in finding.message


@pytest.mark.parametrize(
    ("settings", "comment", "expected"),
    [
        ('exclude = ["script.py"]', "", ["unchecked"]),
        ('ignore = ["unchecked"]', "", []),
        ("", "# jaxlint: ignore[unchecked]", []),
    ],
)
def test_it_can_be_ignored_or_suppressed(project, settings, comment, expected):
    project.configure(settings)
    path = project.script(f"def size(x):  {comment}\n    return x.size")
    assert rules(runpy.run_path(str(path))["size"], ROW) == expected
