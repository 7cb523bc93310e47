"""Functions that nothing calls: declared in a comment or in settings, or annotated."""

import pytest

LOSS = """
def loss(params, x, steps=1):
    return jax.lax.scan(lambda c, _: (jnp.sin(c) * params["gain"], None), x, length=steps)[0].sum()
"""
TYPES = "from jaxtyping import Array, BFloat16, Bool, Float, PRNGKeyArray\n"
CROSSED = "    return jnp.where(mask, x, 0)\n"
SETTINGS = """
sizes = { rows = 100, side = 1024 }
[tool.jaxlint.targets]
"configured.py" = ["jax.grad(loss)(helpers.shapes.parameters(), f32[side, side], steps=64)"]
"""
SCRIPTS = {
    "commented": '# jaxlint: trace jax.grad(loss)({"gain": f32[()]}, f32[1024, 1024], 32)' + LOSS,
    "configured": LOSS,
    "factory": (
        "def arguments():\n    return jnp.ones((50, 1), bool), jnp.ones(50, jnp.bfloat16)\n"
        "def f(mask, x):  # jaxlint: trace f(*arguments())\n" + CROSSED
    ),
    "keys": "# jaxlint: trace jax.random.normal(key[()], (3,))",
    "misnamed": "# jaxlint: trace lose(f32[3])" + LOSS,
    "sized": TYPES + 'def f(mask: Bool[Array, "rows 1"], x: BFloat16[Array, "rows"]):\n' + CROSSED,
    "aliased": (
        TYPES + 'Column = Bool[Array, "2*rows 1"]\n'
        'def f(key: PRNGKeyArray, mask: "Column", x: Float[Array, "n=200"], rate: float):\n'
        + CROSSED
    ),
    "unsized": TYPES + 'def f(mask: Bool[Array, "n 1"], x: Float[Array, "n"]):\n' + CROSSED,
    "unsized_large": (
        TYPES + 'def f(x: Float[Array, "n 1024 1024"]):\n'
        '    return jax.grad(loss, 1)({"gain": 1.0}, x, 999)\n' + LOSS
    ),
    "maybe_jitted_by_its_caller": (
        TYPES + "TABLE = np.ones((4096, 4096), np.float32)\n"
        'def f(x: Float[Array, "99999 4096"]):\n'
        "    return jax.grad(lambda x: jnp.tanh(x @ TABLE).sum())(x)\n"
    ),
    "already_called": (
        TYPES
        + 'def f(mask: Bool[Array, "n 1"], x: Float[Array, "n"]):\n'
        + CROSSED
        + "print(f(jnp.ones((7, 1), bool), jnp.ones(7)))"
    ),
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    helper = "import jax\ndef parameters():\n    return {'gain': jax.numpy.ones(())}\n"
    return lint_scripts(SCRIPTS, SETTINGS, {"helpers/shapes.py": helper})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("commented", [("scan-residuals", "declared", 256 << 20)]),
        ("configured", [("scan-residuals", "declared", 512 << 20)]),
        ("factory", [("where-broadcast", "declared", 50 * 50 * 2)]),
        ("keys", []),
        ("sized", [("where-broadcast", "annotated", 100 * 100 * 2)]),
        ("aliased", [("where-broadcast", "annotated", 200 * 200 * 4)]),
        ("maybe_jitted_by_its_caller", []),
        ("already_called", [("where-broadcast", "observed", 7 * 7 * 4)]),
    ],
)
def test_target(results, name, expected):
    file, findings = results[name]
    assert (file.status, file.reason) == ("traced", None)
    assert [(finding.rule, finding.evidence, finding.bytes) for finding in findings] == expected


def test_trial_sizes_support_no_byte_figure(results):
    file, (finding,) = results["unsized"]
    assert (finding.evidence, finding.bytes) == ("inferred", None)
    assert "set n in [tool.jaxlint.sizes]" in file.reason
    assert results["unsized_large"][1] == []


def test_a_target_that_fails_says_why(results):
    file, _ = results["misnamed"]
    assert file.reason == "`lose(f32[3])` stopped: NameError: name 'lose' is not defined"


def test_targets_are_still_traced_when_the_self_test_fails(project, tmp_path, monkeypatch):
    # As a new JAX might: one private function has gone.
    (tmp_path / "sitecustomize.py").write_text(
        "import jax._src.numpy.array_methods as m\ndel m._set_array_base_attributes"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    project.script(SCRIPTS["commented"], "library.py")
    project.script("raise ValueError(jnp.ones(3))", "script.py")
    report = project.lint()
    assert [(finding.rule, finding.bytes) for finding in report.findings] == [
        ("scan-residuals", 256 << 20),
        ("unchecked", None),
    ]
    assert "_set_array_base_attributes" in report.notices[0]
    assert [(file.status, file.reason) for file in report.files] == [
        ("partial", "the dry run does not work with this JAX"),
        ("source-only", "the dry run does not work with this JAX"),
    ]
