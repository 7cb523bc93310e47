"""Each rule's examples are its tests, linted with every rule on.

`# finding` marks a line that the rule must report, and `# finding: SIZE` its bytes too.
`# finding if embedded` applies only where JAX embeds closed-over arrays in the executable.
"""

import re
import sys
from pathlib import Path

import jax
import pytest

import jaxlint_rules
from jaxlint import registry
from jaxlint.engine import Options, lint
from jaxlint.units import parse_bytes

RULES = Path(jaxlint_rules.__file__).resolve().parent
EXAMPLES = sorted(RULES.glob("*/examples/*.py"))
MARKER = re.compile(r"# finding( if embedded)?(?:: (\S+))?$")
EMBEDS = not jax.config.values.get("jax_use_simplified_jaxpr_constants")


@pytest.fixture(scope="module")
def report():
    return lint(EXAMPLES, Options(python=sys.executable, select=registry.rule_names()))


def expectations(path):
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if (match := MARKER.search(line)) and (EMBEDS or not match[1]):
            yield number, match[2] and parse_bytes(match[2])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_example(report, path):
    (result,) = [file for file in report.files if Path(file.path).resolve() == path]
    rule, sizes = path.parts[-3].replace("_", "-"), dict(expectations(path))
    if sizes and result.stopped_at and rule == "tracer-misuse":  # The hazard is an exception.
        assert result.status == "partial"
    else:
        assert (result.status, result.reason) == ("traced", None)
    found = [
        (finding.rule, finding.location.line, sizes.get(finding.location.line) and finding.bytes)
        for finding in report.findings
        if finding.location.path == result.path
    ]
    assert found == [(rule, line, size) for line, size in sizes.items()]


@pytest.mark.parametrize("name", registry.rule_names())
def test_rule_has_a_page_and_both_kinds_of_example(name):
    assert registry.load_rule(name).name == name
    assert registry.rule_page(name).startswith(f"# {name}\n")
    examples = [path for path in EXAMPLES if path.parts[-3] == name.replace("-", "_")]
    assert {any(expectations(path)) for path in examples} == {True, False}
