"""`pytest --jaxlint`. Scripts start with three lines of imports."""

import re
import subprocess
import sys

import pytest

MODEL = """
    @jax.jit
    def shift(x):
        return x + np.ones(x.shape)
    def root(x):
        return jnp.where(x > 0, jnp.sqrt(x), 0.0).sum()
    def logarithm(x):
        return jnp.where(x > 0, jnp.log(x), 0.0).sum()
    def inverse(x):
        return jnp.where(x != 0, 1 / x, 0.0).sum()
    def safe(x):
        return jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1.0)), 0.0).sum()
    def select(mask, x):
        return jnp.where(mask, x, 0.0)
"""
TESTS = """
    import jaxlint, model
    X = jnp.linspace(-1, 1, 8)
    AT_IMPORT = jax.grad(model.inverse)(X)
    def test_checks():
        huge = jax.ShapeDtypeStruct((1 << 20, 1 << 20), "float32")
        jaxlint.assert_clean(jax.jit(lambda x: x + 1), huge)
    def test_shift():
        assert model.shift(jnp.zeros((4, 4))).sum() == 16
        assert all(jax.grad(jnp.sin)(0.0) == 1 for _ in range(30))
    def test_gradients():
        assert np.isfinite(jax.grad(model.safe)(X)).all()
        calls = []
        assert np.isnan(jax.grad(lambda x: calls.append(1) or model.root(x))(X)).any()
        assert calls == [1]
        _, pull_back = jax.vjp(jax.jit(model.logarithm), X)
        assert pull_back(1.0)[0][-1] == 1
    def test_eager():
        jnp.where(np.ones((8, 1), bool), X, 0.0)  # jaxlint: ignore[where-broadcast]
        assert model.select(np.ones((8, 1), bool), X).shape == (8, 8)
"""
STRICT = """
    jax.config.update("jax_numpy_dtype_promotion", "strict")
    jax.config.update("jax_numpy_rank_promotion", "raise")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_debug_nans", True)
    jax.config.update("jax_num_cpu_devices", 2)
"""
# As pytest-forked does, it hands on the reports of a test that ran elsewhere.
ELSEWHERE = """
    import pytest
    def pytest_runtest_protocol(item):
        if item.name == "test_elsewhere":
            report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "call")
            item.ihook.pytest_runtest_logreport(report=report)
            return True
"""


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "--jaxlint", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    findings = re.findall(r"^warning\[(.*?)\].*\n *--> (.*?:\d+)", done.stdout, re.MULTILINE)
    return done.returncode, sorted(findings), done.stdout


@pytest.mark.parametrize("workers", ["0", "2"])
def test_programs_eager_gradients_and_eager_operations_are_linted(project, workers):
    project.script(MODEL, "model.py")
    project.script(TESTS, "test_model.py")
    status, findings, out = run_pytest("-n", workers)
    assert (status, "4 passed" in out) == (1, True), out
    assert findings == [
        ("input-sized-constant", "model.py:6"),
        ("where-broadcast", "model.py:16"),
        ("where-nan-grad", "model.py:10"),
        ("where-nan-grad", "model.py:12"),
        ("where-nan-grad", "model.py:8"),
    ]


def test_a_test_that_was_not_seen_is_unchecked(project):
    project.write("conftest.py", ELSEWHERE)
    project.write("test_a.py", "from jaxlint import check\ndef test_elsewhere(): ...")
    project.script("def test_here():\n    jnp.ones(3)", "test_b.py")
    assert run_pytest()[:2] == (1, [("unchecked", "test_a.py:2")])


def test_clean_tests_pass_under_the_projects_own_settings(project):
    project.script(STRICT, "conftest.py")
    project.script("def test_a():\n    assert len(jax.devices()) == jnp.ones(2).sum()", "test_a.py")
    status, _, out = run_pytest()
    assert (status, "Findings: 0." in out) == (0, True), out


def test_a_run_that_checks_nothing_fails_unless_that_is_ignored(project):
    project.write("test_a.py", "def test_a(): ...")
    assert run_pytest()[:2] == (1, [("unchecked", "test_a.py:1")])
    project.configure('ignore = ["unchecked"]')
    status, _, out = run_pytest()
    assert (status, "Nothing was checked" in out) == (0, True)
