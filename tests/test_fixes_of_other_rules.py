import numpy as np
import pytest

from fix_examples import Example, check_edit, check_values, fix_all, result_of

SETTINGS = """
select = ["memory", "correctness", "speed"]
thresholds.missing-donation.bytes = "4MiB"
"""
DEEP = """
weights = [jnp.eye(8, 256) + i / 2560 for i in range(8)]
result = jax.jit(jax.value_and_grad(loss))(weights, jnp.linspace(0, 1, 8192).reshape(-1, 8))
"""
WAVE = """
from jax.ad_checkpoint import checkpoint_name
@jax.custom_vjp
def wave(x, w):
    return jnp.sin(x @ w)
def forward(x, w):
    angle = x @ w
    return jnp.sin(angle), (x, w, jnp.cos(angle))
wave.defvjp(forward, lambda r, g: ((g * r[2]) @ r[1].T, r[0].T @ (g * r[2])))
def layer(x, w):
    return checkpoint_name(wave(x, w), "hidden") ** 2
"""
LAYERS = """
block = jax.checkpoint(layer, policy=jax.checkpoint_policies.save_only_these_names("hidden"))
result = jax.jit(jax.grad(lambda w: block(block(jnp.ones((4, 8)), w), w).sum()))(jnp.eye(8))
"""
CLOCK = """
import time
double = jax.jit(lambda x: 2 * x @ x)
result = double(jnp.ones((512, 512))).block_until_ready()
start = time.perf_counter()
"""
STOP = "print(time.perf_counter() - start)"

SAME_VALUES = {
    "checkpoint_moved_to_a_block": Example(
        """
def block(x, w):
    return jnp.tanh(x @ w) @ w.T
@jax.checkpoint  # Saves memory.
def loss(weights, x):
    for w in weights:
        x = block(x, w)
    return jnp.mean(x**2)
"""
        + DEEP,
        ("@jax.checkpoint\ndef block(", "# Saves memory.\ndef loss("),
        says="compiled peak: ",
    ),
    "checkpoint_moved_into_a_loop": Example(
        """
def whole(weights, x):
    for w in weights:
        x = jnp.tanh(x @ w) @ w.T
    return jnp.mean(x**2)
loss = jax.checkpoint(whole)
"""
        + DEEP,
        ("x = jax.checkpoint(lambda: jnp.tanh(", "loss = whole\n"),
        is_safe=True,
    ),
    "misspelt_name": Example(
        """
from jax.ad_checkpoint import checkpoint_name
def layer(x, w):
    return jnp.tanh(checkpoint_name(x @ w, "hiden"))
"""
        + LAYERS,
        'save_only_these_names("hiden")',
    ),
    "unrelated_name": Example(
        """
from jax.ad_checkpoint import checkpoint_name
def layer(x, w):
    return jnp.tanh(checkpoint_name(x @ w, "product"))
"""
        + LAYERS,
        None,
        says='to save others, use "product"',
    ),
    "custom_vjp_residuals": Example(
        WAVE + LAYERS, '(x, w, checkpoint_name(jnp.cos(angle), "hidden"))'
    ),
    "residuals_that_would_raise_the_peak": Example(
        WAVE
        + LAYERS.replace("block(jnp.ones((4, 8)), w)", "block(block(block(X, w), w), w)").replace(
            "result =", "X = jnp.ones((2**18, 8))\nresult ="
        ),
        None,
        says="but the peak then rises from",
    ),
    "clock": Example(
        CLOCK + "result = double(result)\n" + STOP,
        "result = jax.block_until_ready(double(result))",
        is_safe=True,
    ),
    "clock_after_a_loop": Example(
        CLOCK + "for _ in range(2):\n    result = double(result)\n" + STOP,
        "    result = double(result)\njax.block_until_ready(result)\nprint(",
    ),
    "blocked_function": Example(
        CLOCK + "result = jax.block_until_ready(double)(result)",
        "result = jax.block_until_ready(double(result))",
        is_safe=True,
    ),
    "static_rate": Example(
        """
from functools import partial
@partial(jax.jit, static_argnames=("power", "rate"))
def decay(w, power, rate):
    return w - rate * w ** len(range(power))
result = jnp.ones(3)
for step in range(10):
    result = decay(result, power=2, rate=0.1 * 0.9**step)
""",
        '@partial(jax.jit, static_argnames="power")',
    ),
    "fresh_jit": Example(
        "result = 1.0\nfor _ in range(10):\n    result = jax.jit(lambda x: x + 1)(result)",
        "jitted_function = jax.jit(lambda x: x + 1)\nfor _ in range(10):",
    ),
    "jit_in_a_function": Example(
        """
def grown(rate):
    @jax.jit
    def grow(x):
        return x * rate

    return grow(jnp.ones(3))
result = [grown(1 + step / 10) for step in range(10)]
""",
        ("@jax.jit\ndef grow(x, rate):", "def grown(rate):\n    return grow(jnp.ones(3), rate)"),
    ),
    "donation": Example(
        """
@jax.jit
def step(state, rate):
    return state * rate
result = jnp.ones(2**20)
for _ in range(3):
    result = step(result, 2.0)
""",
        '@functools.partial(jax.jit, donate_argnames="state")',
    ),
    "outer_broadcast": Example(
        "column = jnp.ones((9, 4)) @ jnp.ones((4, 1))\n((column - jnp.ones(9)) ** 2).mean()",
        None,
        says="write `column.squeeze(-1)`",
    ),
}

# These mend the values: each with what it gave before, or the error, and what it gives now.
MENDED = {
    "discarded_update": (
        Example("result = jnp.zeros(2)\nresult.at[0].set(3.0)", "result = result.at[0].set(3.0)"),
        [0, 0],
        [3, 0],
    ),
    "numpy_on_tracers": (
        Example(
            """
@jax.jit
def f(x):
    y = np.exp(x)
    return np.sqrt(y)
result = f(jnp.zeros(2))
""",
            "y = jnp.exp(x)\n    return jnp.sqrt(y)",
        ),
        TypeError,
        [1, 1],
    ),
    "numpy_scalar": (
        Example(
            """
attend = jax.jit(lambda x: (x @ x / np.sqrt(x.shape[-1])) @ x)
y = attend(jnp.ones((4, 4), "bfloat16"))
result = [y.dtype.itemsize, float(y[0, 0])]
""",
            "x @ x / float(np.sqrt(x.shape[-1]))",
        ),
        [4, 8],
        [2, 8],
    ),
    "guarded_root": (
        Example(
            """
def inverse(r):
    return jnp.where(r <= 0, 0.0, 1 / jnp.sqrt(r)).sum()
result = jnp.hstack(jax.value_and_grad(inverse)(jnp.array([0.0, 4.0])))
""",
            "1 / jnp.sqrt(jnp.where(r <= 0, 1.0, r))",
        ),
        [0.5, np.nan, -0.0625],
        [0.5, 0, -0.0625],
    ),
}
EXAMPLES = SAME_VALUES | {name: example for name, (example, _, _) in MENDED.items()}


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return fix_all(tmp_path_factory, EXAMPLES, SETTINGS)


@pytest.mark.parametrize("name", SAME_VALUES)
def test_fix_is_made_and_keeps_the_values(fixed, name):
    check_edit(EXAMPLES[name], fixed[name])
    if EXAMPLES[name].becomes:
        check_values(fixed[name])


@pytest.mark.parametrize("name", MENDED)
def test_fix_mends_the_values(fixed, name):
    example, before, after = MENDED[name]
    check_edit(example, fixed[name])
    if before is TypeError:
        with pytest.raises(TypeError):
            result_of(fixed[name], fixed[name].before)
    else:
        np.testing.assert_allclose(result_of(fixed[name], fixed[name].before), before, rtol=1e-6)
    np.testing.assert_allclose(result_of(fixed[name], fixed[name].after), after, rtol=1e-6)


def test_a_policy_for_a_whole_function_keeps_the_values(tmp_path_factory, monkeypatch):
    # Whether this wins its trial is up to the compiler's scheduling, so here it is made to.
    monkeypatch.setattr("jaxlint.memory.trials.best", lambda trials: trials[0])
    code = """
@jax.checkpoint
def loss(ws, x):
    return jnp.sin(jnp.sin(x @ ws[0]) @ ws[1]).mean()
result = jax.jit(jax.grad(loss))([jnp.eye(8)] * 2, jnp.linspace(0, 1, 512).reshape(-1, 8))
"""
    example = Example(code, "policy=jax.checkpoint_policies.dots", is_safe=True)
    (fixed,) = fix_all(tmp_path_factory, {"whole": example}, SETTINGS).values()
    check_edit(example, fixed)
    check_values(fixed)
