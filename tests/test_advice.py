"""A finding's help can be followed as it is written."""

import re

import pytest

from jaxlint.cli import main

STALE = (
    "x = jnp.ones(3)\nstep = jax.jit(lambda x: {})\nfor i in range(3):\n    given = {}\n    step(x)"
)
STATIC = """
step = jax.jit(lambda x, given: {}, static_argnums=1)
x = jnp.ones(3)
for i in range(99):
    x = step(x, {})
"""
# Each script, and words of its one finding's help.
ADVICE = {
    "middle_axis": ("(jnp.ones((8, 1, 5)) - jnp.ones((8, 5))).mean()", ".squeeze(-2)"),
    "where": ("jnp.where(jnp.ones((8, 1, 5)) > 0, jnp.ones((8, 5)), 0.0)", ".squeeze(-2)"),
    "embedding": (
        "import flax.linen as nn\n"
        "y = nn.Embed(4, 2).init_with_output(jax.random.key(0), jnp.arange(6))",
        "jnp.where((0 <= i) & (i < 4), i, 0)",
    ),
    "subscript": ("y = jnp.ones(4)[jnp.arange(6)]", '.at[...].get(mode="clip")'),
    "write": ("y = jnp.ones(4).at[5].set(0.0)", 'mode="drop"'),
    "window": ("y = jax.lax.dynamic_slice(jnp.ones(4), (3,), (2,))", "pad the array"),
    "static_number": (STATIC.format("x * given", "0.5 * i"), "jnp.asarray"),
    "static_function": (STATIC.format("given(x)", "lambda x: 2 * x"), "make it once"),
    "stale_number": (STALE.format("x * given", "0.5 * i"), "jnp.asarray"),
    "stale_flag": (STALE.format("x if given else -x", "i > 0"), "static argument"),
    "stale_function": (
        STALE.format("given(x)", "(lambda k: lambda x: k * x)(i)"),
        "make it inside",
    ),
    "drawn_once": (
        "jax.jit(lambda x: x + np.random.normal(size=x.shape))(jnp.ones((64, 32)))",
        "`jax.random`",
    ),
    "false_branch": (
        "jax.jit(jax.grad(lambda x: jnp.where(x <= 0, 0.0, jnp.sqrt(x))))(1.0)",
        "jnp.where(test, 0.5, x)",
    ),
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    return lint_scripts({name: code for name, (code, _) in ADVICE.items()})


@pytest.mark.parametrize("name", ADVICE)
def test_help_fits_the_code(results, name):
    (finding,) = results[name][1]
    assert ADVICE[name][1] in finding.help


def test_verbose_says_what_was_taken_to_be_meant(project, capsys):
    project.script("try:\n    jnp.ones(3).at[0].set(1.0)\nexcept TypeError:\n    pass")
    for flags, count in (([], 0), (["--verbose"], 1)):
        main(["--no-exec", *flags])
        said = capsys.readouterr().err
        assert len(re.findall(r"exempt\[discarded-update\] script.py:5:5: \w", said)) == count
