"""Categories, and rules that other packages offer."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxlint import registry
from jaxlint.cli import main
from jaxlint.config.reading import parse_settings
from pages import CHECKOUT, blocks

RAISING = """
from jaxlint.rule import Rule
RULE = Rule("raising", "It raises", check=lambda context: 1 / 0)
"""
NO_WITNESS = """
from jaxlint.rule import Hazard, Rule
check = lambda context: [Hazard("it is", context.graph.ops[0].frames[0], "mend it")]
RULE = Rule("bare", "It gives no witness", check)
"""


def rules_on(**table):
    return set(filter(parse_settings(Path(), table).runs, registry.rule_names()))


def test_categories_select_and_ignore():
    rules = list(map(registry.load_rule, registry.rule_names()))
    speed = {rule.name for rule in rules if rule.category == "speed"}
    assert {"recompile", "host-sync"} <= speed
    assert rules_on(select=["Speed"]) == speed
    assert rules_on(select=["speed"], ignore=["recompile"]) == speed - {"recompile"}
    assert rules_on(ignore=["speed"]) == rules_on() - speed
    assert rules_on(select=["recompile", "memory"], ignore=["speed", "memory"]) == {"recompile"}
    assert rules_on(select=list(registry.CATEGORIES)) == set(registry.rule_names())


@pytest.fixture
def with_rules(project, tmp_path):
    def run(packages, *arguments):
        info = tmp_path / "extra-1.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
        offers = [f"{name} = offered_{n}" for n, name in enumerate(packages)]
        (info / "entry_points.txt").write_text("\n".join(["[jaxlint.rules]", *offers]))
        for n, code in enumerate(packages.values()):
            (tmp_path / f"offered_{n}").mkdir(exist_ok=True)
            (tmp_path / f"offered_{n}/__init__.py").write_text(code)
        command = [sys.executable, "-m", "jaxlint", *arguments]
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    return run


def test_the_documented_rule_runs_beside_those_that_fail(project, with_rules):
    code = blocks("docs/writing-a-rule.md", "python")[0]
    packages = {"large-sort": code, "raising": RAISING, "bare": NO_WITNESS}
    project.configure('thresholds.large-sort = { bytes = "4KiB" }')
    project.script("jnp.sort(jnp.ones(1024))\njnp.sort(jnp.ones(8))")
    done = with_rules(packages, "--python", sys.executable, "--output-format", "json")
    report = json.loads(done.stdout)
    assert [(f["rule"], f["line"], f["bytes"]) for f in report["findings"]] == [
        ("unchecked", 1, None),
        ("large-sort", 4, 4096),
    ]
    assert "the rule raising failed (ZeroDivisionError" in report["files"][0]["reason"]
    assert "script.py:4:10 has no `witness`" in report["files"][0]["reason"]
    assert "A large array is sorted whole" in with_rules(packages, "explain", "large-sort").stdout


@pytest.mark.parametrize(
    ("packages", "message"),
    [({"broken": "import absent"}, "cannot load the rule `broken`"), ({"speed": ""}, "is taken")],
)
def test_a_bad_offer_is_named(with_rules, packages, message):
    done = with_rules(packages, "rules")
    assert done.returncode == 2
    assert message in done.stderr


def test_the_table_of_rules_is_the_generated_one(capsys):
    assert main(["rules", "--markdown"]) == 0
    assert capsys.readouterr().out in (CHECKOUT / "docs/rules.md").read_text(encoding="utf-8")
