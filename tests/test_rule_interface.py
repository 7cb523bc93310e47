"""Another package can write, fix and test a rule with `jaxlint.rule` and `jaxlint.edits` alone."""

import os
import re
import subprocess
import sys

import pytest
import tomllib

from jaxlint.config.reading import parse_settings
from jaxlint.engine.file_plan import Planner
from jaxlint.engine.options import Options
from jaxlint.rule import record
from jaxlint.rule.testing import Examples, check_examples, check_fix
from jaxlint.source.sources import Sources
from pages import CHECKOUT

PACKAGE = CHECKOUT / "tests/other_package"
GRADIENTS = "for _ in range(99):\n    jax.grad(jnp.sin)(1.0)"


def test_another_packages_rule_passes_its_own_tests(tmp_path):
    offered = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = [f"{name} = {module}" for name, module in offered["jaxlint.rules"].items()]
    (info := tmp_path / "staged_psum-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: staged-psum\nVersion: 1\n")
    (info / "entry_points.txt").write_text("\n".join(["[jaxlint.rules]", *lines]))
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, (tmp_path, PACKAGE))),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    options = ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, PACKAGE / "check_staged_psum.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout
    code = "".join(path.read_text() for path in PACKAGE.glob("staged_psum/*.py"))
    assert set(re.findall(r"(?:from|import) (jaxlint\S*)", code)) == {
        "jaxlint.rule",
        "jaxlint.edits",
    }


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (GRADIENTS, "unexpected: script.py:5"),
        ("jnp.ones(3)  # finding", "missing: line 4"),
        (f"{GRADIENTS}  # finding  # finding", "missing: line 5"),
        (f"{GRADIENTS}  # finding: 1MiB", "missing: line 5"),
        (f'{GRADIENTS}  # finding: "other words"', "missing: line 5"),
        (f"{GRADIENTS}  # finding[recompile]", "missing: line 5"),
        (f"{GRADIENTS}  # exempt", "missing: line 5"),
        (f"{GRADIENTS}  # finding if never", "unexpected: script.py:5"),
    ],
)
def test_the_harness_fails_on_a_missing_or_an_extra_finding(project, code, complaint):
    path = project.script(code)
    examples = Examples([path], ["unjitted-grad"], execute=False, conditions={"never": False})
    with pytest.raises(AssertionError, match=complaint):
        examples.check_findings("unjitted-grad", path)


def test_the_harness_fails_where_it_checked_nothing(project):
    with pytest.raises(AssertionError, match="holds no example"):
        check_examples("unjitted-grad", project.root)
    project.write("no_exec/plain.py", "print(1)")
    with pytest.raises(AssertionError, match="it does not use JAX"):
        check_examples("unjitted-grad", project.root)


def test_the_harness_fails_on_another_text_after_the_fix(project):
    path = project.script("jnp.ones(3)")
    project.script("jnp.ones(4)", "script.py.fixed")
    with pytest.raises(AssertionError, match=r"-jnp.ones\(4\)\n\+jnp.ones\(3\)"):
        check_fix("unjitted-grad", path)


def test_the_dry_run_is_given_what_the_rules_need(project):
    path = project.script("jnp.ones(3)")

    def counts(**table):
        (plan,) = Planner(parse_settings(project.root, table), Sources(), Options()).plan([path])
        return plan.job.gradients_to_count, plan.job.reads_to_count

    thresholds = {"unjitted-grad": {"calls": 50}, "host-sync": {"reads": 7}}
    assert counts(thresholds=thresholds) == (50, 0)
    assert counts(thresholds=thresholds, select=["host-sync"]) == (20, 7)


def test_the_page_lists_every_kind_of_observation():
    page = (CHECKOUT / "docs/writing-a-rule.md").read_text(encoding="utf-8")
    table = page.partition("| With a stack")[2].partition("\n\n")[0]
    listed = {getattr(record, name) for name in re.findall(r"`([A-Z]\w+)`", table)}
    kinds = {*record.Observation.__subclasses__(), *record.Sighting.__subclasses__()}
    assert listed == kinds - {record.Sighting}


def test_the_source_checks_import_no_analysis_of_memory(project):
    project.script(GRADIENTS)
    code = "import sys, jaxlint.cli; jaxlint.cli.main(['--no-exec']); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    unused = {"jaxlint.analyses.terms", "jaxlint.memory.advice", "jaxlint.edits", "networkx"}
    assert "unjitted-grad" in said
    assert unused.isdisjoint(said.split())
