"""A fix must not bring a stop, and is not held up by one that was there."""

import pytest

from fix_examples import Example, fix_all

SETTINGS = "thresholds.unjitted-grad.calls = 3"
STEPS = """
def step(w, halve):
    return w - jax.grad(jnp.sin)(w) / (2 if halve else 1)
w = jnp.ones(())
for _ in range(4):
    w = step(w, halve=True)
"""
MORE = "\njax.jit(jnp.cos)(w)\n"
RELU = "jax.jit(lambda x: jnp.where(x > 0, x, np.zeros(x.shape)))(jnp.eye(8))"
# The fix of `STEPS` adds a first line, and so moves every stop.
THERE_BEFORE = {
    "shape_error": (STEPS + "jnp.ones(3) + jnp.ones(4)" + MORE, "shape-error"),
    "shape_error_on_the_same_line": (RELU + " + jnp.ones(3)", "shape-error"),
    "missing_file": (STEPS + "open('data.bin').read()" + MORE, "unchecked"),
    "missing_file_on_the_same_line": (f"w = {RELU}, open('data.bin')" + MORE, "unchecked"),
    "handler_that_is_not_needed": (
        STEPS.replace("for _ in range(4):", "try:").replace(
            "w = step(w, halve=True)", "[step(w, halve=True) for _ in range(4)]"
        )
        + "except Exception:\n    pass\nopen('data.bin')"
        + MORE,
        "unchecked",
    ),
    "crash": (STEPS + "import os\nos.abort()" + MORE, "unchecked"),
    "function_given_to_a_stub": (
        STEPS + "import wandb\nwandb.agent('sweep', lambda: jax.jit(jnp.cos)(w))",
        "unchecked",
    ),
}
CAUSED = {
    "scalar_that_cannot_be_multiplied": """
@jax.jit
def f(x):
    u = np.ones(x.shape, x.dtype)
    return jnp.where(x > 0, x, u * jnp.matmul(u, x).ndim)
f(jnp.eye(8))
""",
    "error_that_is_swallowed": """
def loss(w):
    return jnp.sin(w) if w > 0 else w
slope = jax.grad(loss)
try:
    for _ in range(4):
        w = slope(jnp.ones(()))
    jax.jit(jnp.cos)(w)
except Exception:
    pass
""",
    "error_that_is_suppressed": """
import contextlib
def loss(w):
    return jnp.sin(w) if w > 0 else w
slope = jax.grad(loss)
for _ in range(4):
    with contextlib.suppress(TypeError):
        slope(jnp.ones(()))
""",
}


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    codes = {name: code for name, (code, _) in THERE_BEFORE.items()} | CAUSED
    return fix_all(tmp_path_factory, {n: Example(c, None) for n, c in codes.items()}, SETTINGS)


@pytest.mark.parametrize("name", THERE_BEFORE)
def test_a_stop_that_was_there_does_not_hold_up_a_fix(fixed, name):
    assert fixed[name].said.startswith("fixed"), fixed[name].said
    assert f"[{THERE_BEFORE[name][1]}]" in fixed[name].remaining


@pytest.mark.parametrize("name", CAUSED)
def test_a_fix_that_brings_a_stop_is_refused(fixed, name):
    assert fixed[name].after == fixed[name].before
    assert "tried to" in fixed[name].said
