"""Totals by role and by line. No name in these scripts says what an array is."""

import sys

import pytest

from conftest import Project
from jaxlint.engine.measuring import Request
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.engine.options import Options

MiB = 1 << 20
# The weights are 12 MiB. The batch, which is named like weights, is 1 MiB.
START = """
import optax
def f(a, model_params):
    return (jnp.tanh(model_params @ a[0]) @ a[1]).mean()
a = [jnp.ones((512, 4096)), jnp.ones((4096, 256))]
model_params = jnp.ones((512, 512))
tx = optax.adamw(1e-3)
b = tx.init(a)
def g(a, b, model_params):
    u, b = tx.update(jax.grad(f)(a, model_params), b, a)
    return optax.apply_updates(a, u), b
"""
SCRIPTS = {
    "donated": """
for _ in range(3):
    a, b = jax.jit(g, donate_argnums=(0, 1))(a, b, model_params)
""",
    "undonated": "jax.jit(lambda b, x, a: g(a, b, x)[::-1])(b, model_params, a)",
    "scanned": """
@jax.jit(donate_argnums=0)
def h(c, xs):
    return jax.lax.scan(lambda c, x: (g(*c, x), None), c, xs)[0]
h((a, b), jnp.ones((3, 512, 512)))
""",
    "in_two_programs": """
@jax.jit(donate_argnums=(0, 1))
def h(a, b, c):
    u, b = tx.update(c, b, a)
    return optax.apply_updates(a, u), b
slope = jax.jit(jax.grad(f))
for _ in range(3):
    a, b = h(a, b, slope(a, model_params))
""",
    "eager": "for _ in range(2):\n    a, b = g(a, b, model_params)",
    "inference": "del b\njax.jit(f)(a, model_params)",
    "repeated": """
del b
h = jax.jit(f)
h(a, model_params)
h(a, jnp.ones((4096, 512)))
""",
    "never_called": """
del b
jax.jit(f).lower(a, jax.ShapeDtypeStruct((1 << 20, 512), "float32")).compile()
""",
    "only_compiled": """
a = jax.eval_shape(lambda: a)
jax.jit(f).lower(a, jax.ShapeDtypeStruct((1 << 20, 512), "float32")).compile()
""",
}
ABSTRACT = START.split("a = [")[0] + (
    'a = [jax.ShapeDtypeStruct(s, "float32") for s in ((512, 4096), (4096, 256))]'
)


@pytest.fixture(scope="module")
def reports(tmp_path_factory, workers):
    project = Project(tmp_path_factory.mktemp("roles").resolve())
    for name, text in SCRIPTS.items():
        project.script((ABSTRACT if name == "only_compiled" else START) + text, f"{name}.py")
    found = MemoryRun([project.root], Options(python=sys.executable), Request(), workers).reports()
    return {report.path.rpartition("/")[2].removesuffix(".py"): report for report in found}


def in_mib(section):
    return {group: round(nbytes / MiB) for group, nbytes in section.roles.items()}


@pytest.mark.parametrize(
    ("script", "section", "parameters", "state"),
    [
        ("donated", "g", 12, 24),
        ("undonated", "<lambda>", 24, 48),
        ("scanned", "h", 12, 24),
        ("in_two_programs", "f", 12, 24),
        ("in_two_programs", "h", 12, 24),
        ("eager", "eager grad", 12, 24),
        ("inference", "f", 12, 0),
    ],
)
def test_parameters_and_optimiser_state(reports, script, section, parameters, state):
    roles = in_mib(next(s for s in reports[script].sections if s.name == section))
    assert (roles["parameters"], roles["optimiser_state"]) == (parameters, state), roles


def test_only_what_leaves_the_backward_pass_is_a_gradient(reports):
    sections = {section.name: in_mib(section) for section in reports["in_two_programs"].sections}
    assert sections["h"]["gradients"] == 12
    assert sections["f"]["gradients"] <= 12 and sections["f"]["activations"] >= 8


def test_the_roles_add_up_to_the_total(reports):
    for section in (section for report in reports.values() for section in report.sections):
        assert sum(section.roles.values()) == pytest.approx(section.total, rel=0.01, abs=1024)


def test_a_program_appears_once_at_its_worst_with_its_lines(reports):
    (section,) = [s for s in reports["repeated"].sections if s.kind == "program"]
    line = section.lines[0]
    assert (section.location.line, line.location.line) == (18, 6)
    assert line.code.startswith("return (jnp.tanh(") and line.bytes >= 64 * MiB


def test_state_is_shown_at_the_line_that_first_made_it(reports):
    lines = reports["donated"].sections[0].lines
    assert {line.code: line.bytes // MiB for line in lines}["b = tx.init(a)"] == 24


def test_a_program_that_is_never_called_is_listed_and_not_counted(reports):
    report = reports["never_called"]
    assert report.total < 40 * MiB
    (section,) = [s for s in report.sections if s.kind == "program"]
    assert not section.is_counted and section.held == 0
    assert reports["only_compiled"].total == section.total > 16 * 1024 * MiB
