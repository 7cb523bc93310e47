"""What the pages of the rules on Python's part say about JAX, checked with no dry run."""

import functools
import itertools
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

X = np.ones(2, np.float32)


def compilations(call, times=3):
    seen = []

    def listen(event, _seconds, **_):
        seen.append("backend_compile" in event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        for i in range(times):
            call(i)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    return sum(seen)


def scale(x, by=2.0):
    return (x * by).sum()


class Model:
    def apply(self, x):
        return x * 2


MODEL, STATIC, FILTERED = Model(), jax.jit(scale, static_argnums=1), eqx.filter_jit(scale)
RECOMPILED = {
    "lambda": lambda i: jax.jit(lambda x: x * 2)(X),
    "partial": lambda i: jax.jit(functools.partial(scale, by=2.0))(X),
    "grad": lambda i: jax.jit(jax.grad(scale))(X),
    "grad of jax's own": lambda i: jax.jit(jax.grad(jnp.sin))(X[0]),
    "method": lambda i: jax.jit(MODEL.apply)(X),
    "pmap": lambda i: jax.pmap(lambda x: x * 2)(X[None]),
    "scan": lambda i: jax.lax.scan(lambda c, x: (c + x, None), X[0], X),
    "fori_loop": lambda i: jax.lax.fori_loop(0, 2, lambda _, x: x * 2, X),
    "while_loop": lambda i: jax.lax.while_loop(lambda x: x[0] < 2, lambda x: x * 2, X),
    "cond": lambda i: jax.lax.cond(True, lambda x: x * 2, lambda x: x * 3, X),
    "map": lambda i: jax.lax.map(scale, X),
    "static": lambda i: STATIC(X, i + 0.5),
    "filter_jit": lambda i: FILTERED(X, i + 0.5),
    "shape": lambda i: STATIC(np.ones(i + 3), 2.0),
}


@pytest.mark.parametrize("name", RECOMPILED)
def test_each_call_compiles(name):
    RECOMPILED[name](9)
    assert compilations(RECOMPILED[name]) == 3


def test_to_jit_one_function_again_compiles_nothing():
    def function(x, by):
        return x * by

    assert compilations(lambda i: jax.jit(function)(X, float(i))) == 1


@pytest.mark.parametrize(("first", "expected"), [(0.0, 2), (np.float32(0), 1)])
def test_a_state_that_starts_weakly_typed_compiles_twice(first, expected):
    step, states = jax.jit(lambda total: total + X.sum()), [first]
    assert compilations(lambda _: states.append(step(states[-1]))) == expected


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x if x[0] > 0 else -x, jax.errors.TracerBoolConversionError),
        (lambda x: int(x[0]), jax.errors.ConcretizationTypeError),
        (lambda x: f"{x[0]:.2f}", TypeError),
        (lambda x: np.exp(x), jax.errors.TracerArrayConversionError),
        (lambda x: X[x.argmax()], jax.errors.TracerArrayConversionError),
        (lambda x: x[x > 0], jax.errors.NonConcreteBooleanIndexError),
        (lambda x: jnp.zeros(x.argmax()), TypeError),
        (lambda x: x[: x.argmax()], IndexError),
    ],
)
def test_a_tracer_has_no_value(function, error):
    function(jnp.asarray(X))
    with pytest.raises(error):
        jax.jit(function)(X)


def test_a_tracer_is_no_good_after_its_trace():
    kept = []
    jax.jit(kept.append)(X)
    with pytest.raises(jax.errors.UnexpectedTracerError):
        kept[0] + 1


@pytest.mark.parametrize("draw", [np.random.rand, time.perf_counter_ns, itertools.count().__next__])
def test_what_python_works_out_is_frozen(draw):
    function = jax.jit(lambda: float(draw() % 1000))
    assert len({float(function()) for _ in range(3)}) == 1
    _, steps = jax.lax.scan(lambda *_: (None, float(draw() % 1000)), None, length=3)
    assert len(set(steps.tolist())) == 1


def test_outside_state_is_read_and_changed_once():
    state = {"rate": 1.0, "calls": 0}

    @jax.jit
    def step():
        state["calls"] += 1
        return X * state["rate"]

    step().block_until_ready()
    state["rate"] = 0.5
    assert (step().tolist(), state["calls"]) == ([1.0, 1.0], 1)


def test_an_update_changes_a_reference_and_no_array():
    @jax.jit
    def update(array):
        reference = jax.new_ref(array)
        array.at[0].set(5.0)
        reference.at[0].set(5.0)
        return array[0], reference[0]

    assert update(X) == (1.0, 5.0)


@pytest.mark.parametrize("wait", [jax.block_until_ready, np.asarray, repr])
def test_a_call_returns_before_its_result_is_ready_and_a_read_waits(wait):
    square, x = jax.jit(lambda x: jnp.tanh(x @ x)), jnp.ones((256, 256))
    square(x).block_until_ready()
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 300, lambda _, y: jnp.tanh(y @ y), x))
    # Ten billion of operations are queued before it.
    result = jax.block_until_ready(square)(slow(x))
    assert not result.is_ready()
    wait(result)
    assert result.is_ready()
