"""Each rule's examples are its tests, linted with every rule on.

`# finding if embedded` applies only where JAX embeds closed-over arrays in the executable.
"""

from pathlib import Path

import pytest

from installed_jax import EMBEDS, skip_without_nnx
from jaxlint import registry
from jaxlint.rule.testing import Examples, check_fix, examples_in, expectations

CONDITIONS = {"embedded": EMBEDS}
FOLDERS = {name: Path(folder, "examples") for name, folder in registry.rule_folders().items()}
TRACED = {path: rule for rule, folder in FOLDERS.items() for path in examples_in(folder)}
UNTRACED = {p: rule for rule, folder in FOLDERS.items() for p in examples_in(folder / "no_exec")}
RULE_OF = TRACED | UNTRACED
DRY_RUNS = Examples(list(TRACED), registry.rule_names(), conditions=CONDITIONS)
SOURCES = Examples(list(UNTRACED), registry.rule_names(), execute=False)


def name_of(path):
    return f"{RULE_OF[path]}/{path.stem}"


@pytest.mark.parametrize("path", RULE_OF, ids=name_of)
def test_example(path):
    skip_without_nnx(path)
    if "import scipy" in path.read_text(encoding="utf-8"):
        pytest.importorskip("scipy")
    (DRY_RUNS if path in TRACED else SOURCES).check_findings(RULE_OF[path], path)


@pytest.mark.parametrize("path", [p for p in TRACED if Path(f"{p}.fixed").exists()], ids=name_of)
def test_fix(path):
    check_fix(RULE_OF[path], path)


@pytest.mark.parametrize("name", registry.rule_names())
def test_rule_has_a_page_and_both_kinds_of_example(name):
    assert registry.load_rule(name).name == name
    assert registry.rule_page(name).startswith(f"# {name}\n")
    marked = (expectations(name, path, CONDITIONS) for path in examples_in(FOLDERS[name]))
    reported = {any(e.rule == name and not e.is_exemption for e in each) for each in marked}
    assert reported == {True, False}
