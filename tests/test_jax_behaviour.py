"""What differs between versions of JAX is found by experiment, or else a notice is given."""

import json
import sys

import jax
import jax.numpy as jnp
import pytest

import jaxlint
from installed_jax import EMBEDS
from jaxlint.cli import main

MiB, GiB = 1 << 20, 1 << 30
CLOSURE = """
    table = jnp.ones((16384, 16384))
    inner = jax.jit(lambda x: x @ table)
    jax.jit(lambda x: inner(x @ table))(jnp.ones((1, 16384)))
"""
LENGTH, SIDE = 2048, 256


@pytest.fixture
def changed_jax(tmp_path, monkeypatch):
    """Run some code in the worker before all else, to make its JAX like one of the future."""

    def change(code):
        (tmp_path / "sitecustomize.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return change


def largest_section(capsys):
    main(["memory", "script.py", "--python", sys.executable, "--output-format", "json"])
    return json.loads(capsys.readouterr().out)["files"][0]["sections"][0]


def test_a_closed_over_device_array_is_reported_only_if_embedded(lint_scripts):
    settings = {
        "jax_use_simplified_jaxpr_constants": False,
        "jax_embedded_constants_max_bytes": 2 * GiB,
    }
    embed = "".join(
        f"\n    jax.config.update({name!r}, {value})"
        for name, value in settings.items()
        if name in jax.config.values
    )
    results = lint_scripts({"usual": CLOSURE, "embedding": embed + CLOSURE})
    found = {name: [(f.rule, f.bytes) for f in findings] for name, (_, findings) in results.items()}
    baked = [("input-sized-constant", GiB)]
    assert found == {"usual": baked if EMBEDS else [], "embedding": baked}


def test_a_program_with_a_constant_is_compiled_and_counts_it_once(project, capsys):
    project.script(CLOSURE)
    section = largest_section(capsys)
    assert (section["basis"], section["constants"]) == ("compiled", GiB)
    assert section["held"] == (GiB if EMBEDS else 0)
    assert section["temporaries"] < MiB


def test_constants_that_cannot_be_tried_are_no_finding_and_no_pass(project, changed_jax):
    changed_jax("import jax\ndel jax.stages.Lowered.compiler_ir")
    project.script(CLOSURE)
    (finding,) = project.lint().findings
    assert (finding.rule, finding.line) == ("unchecked", 6)
    assert "with constants is not known" in finding.message


def test_a_compiler_with_wrong_figures_is_not_believed(project, changed_jax, capsys):
    changed_jax(
        "import jax, types\n"
        "sizes = dict(temp_size_in_bytes=0, output_size_in_bytes=0, alias_size_in_bytes=0)\n"
        "from jaxlib.xla_client import LoadedExecutable\n"
        "LoadedExecutable.get_compiled_memory_stats = lambda _: types.SimpleNamespace(**sizes)"
    )
    project.script("jax.jit(lambda x: (x @ x) @ x)(jnp.ones((8192, 8192)))")
    status = main(["memory", "script.py", "--python", sys.executable, "--budget", "600MiB"])
    shown = capsys.readouterr().out
    assert status == 2 and "gives wrong sizes" in " ".join(shown.split())


def test_a_scan_that_is_laid_out_differently_fails_the_start_up_test(project, changed_jax):
    changed_jax(
        "from jax._src.lax.control_flow.loops import scan_p\n"
        "scan_p.name = 'loop'  # Its residuals would go unseen."
    )
    project.script("jnp.ones(3)")
    (notice,) = project.lint().notices
    assert "the dry run does not work with this JAX" in notice


def relax(transform, coupling, phases):
    def tick(theta, _):
        pull = transform(coupling) * jnp.sin(theta[None, :] - theta[:, None])
        return theta + pull.sum(axis=1), None

    return jax.lax.scan(tick, phases, length=LENGTH)[0].sum()


@pytest.mark.parametrize(
    ("transform", "is_weak"),
    [
        (lambda c: c, False),
        (lambda c: c, True),
        (jnp.exp, False),
        (lambda c: c * jnp.tri(SIDE), False),
    ],
    ids=["plain", "weak", "function", "mask"],
)
def test_stacked_residuals_are_those_that_the_compiler_allocates(transform, is_weak):
    """Whether or not this JAX hoists what is the same at every step, or merges duplicates."""
    coupling = jax.ShapeDtypeStruct((SIDE, SIDE), jnp.float32, weak_type=is_weak)
    phases = jax.ShapeDtypeStruct((SIDE,), jnp.float32)
    gradient = jax.jit(jax.grad(lambda *arrays: relax(transform, *arrays)))
    (finding,) = jaxlint.check(gradient, coupling, phases)
    real = gradient.lower(coupling, phases).compile().memory_analysis().temp_size_in_bytes
    assert finding.bytes == pytest.approx(real, rel=0.01)
    sine_and_cosine = 2 * LENGTH * SIDE * SIDE * 4
    assert bool(finding.note) == (finding.bytes > sine_and_cosine)
