import json
import os
import sys
from pathlib import Path

import pytest

from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.errors import JaxlintError

OLD = """
def fit(w):
    for _ in range(99):
        w = jax.grad(jnp.sin)(w + len("a"))
fit(1.0)
"""
REFORMATTED = """
# A new comment.

def fit(w):
    for _ in range(200):
        w = jax.grad(jnp.sin)(  # Another.
            w + len('a'),
        )
fit(1.0)
"""
VERSION_1 = {
    "version": 1,
    "findings": [
        {
            "path": "src/a.py",
            "rule": "unjitted-grad",
            "scope": "fit",
            "code": "jax.grad(jnp.sin)(w + len('a'))",
            "count": 1,
        }
    ],
}


@pytest.fixture
def check(project, workers):
    project.configure("")
    return lambda *paths, **options: lint(
        paths or ["."], Options(python=sys.executable, **options), workers=workers
    )


def stored():
    return json.loads(Path("jaxlint-baseline.json").read_text())


def test_only_new_findings_fail(project, check, monkeypatch):
    project.script(OLD, "src/a.py")
    assert check().exit_status == 1
    assert check(write_baseline=True).exit_status == 0
    (entry,) = stored()["findings"]
    assert (len(entry.pop("bytes")), [entry]) == (1, VERSION_1["findings"])

    project.script(REFORMATTED, "src/a.py")
    monkeypatch.chdir("src")
    assert (check().exit_status, check().baselined) == (0, 1)
    assert len(check(use_baseline=False).findings) == 1
    line = '        w = jax.grad(jnp.sin)(w + len("a"))\n'
    project.script(OLD.replace(line, line * 2), "src/a.py")
    assert [finding.line for finding in check().findings] == [7]
    project.script(OLD.replace("fit", "other"), "src/a.py")
    assert len(check().findings) == 1


def tables(*sides):
    line = "jnp.where(jnp.ones((n, 1)) > 0, jnp.ones(n), 0.0)"
    return "".join(f"n = {side}\n{line}\n" for side in sides)


def test_a_finding_that_has_grown_by_more_than_a_quarter_is_new(project, check):
    project.script(tables(10, 100))
    check(write_baseline=True)
    assert [(e["count"], e["bytes"]) for e in stored()["findings"]] == [(2, [40_000, 400])]
    project.script(tables(111, 9))
    assert (check().exit_status, check().baselined) == (0, 2)
    project.script(tables(12, 100))
    (grown,) = check().findings
    assert (grown.bytes, "grown from 400 B in the baseline" in grown.note) == (576, True)
    check(write_baseline=True, execute=False)
    assert stored()["findings"][0]["bytes"] == [40_000, 400]
    check(write_baseline=True)
    assert stored()["findings"][0]["bytes"] == [40_000, 576]


def test_a_baseline_without_sizes_opens_whole(project, check):
    project.script(OLD, "src/a.py")
    project.write("jaxlint-baseline.json", json.dumps(VERSION_1, indent=2))
    report = check()
    assert (report.findings, report.baselined) == ([], 1)
    assert "has no size for 1 finding" in report.notices[0]
    check(write_baseline=True)
    assert (check().baselined, check().notices) == (1, [])


def test_accents_match_however_they_are_spelled(project, check):
    project.script(tables(10), "caf\u00e9.py")
    check(write_baseline=True)
    os.rename("caf\u00e9.py", "cafe\u0301.py")
    assert (check().findings, check().baselined) == ([], 1)


def test_an_entry_goes_only_when_it_is_seen_to_be_mended(project, check):
    project.write("jaxlint-baseline.json", json.dumps(VERSION_1))
    project.script("jnp.ones(3)", "src/a.py")
    project.script("jnp.ones(3)", "b.py")
    check("b.py", write_baseline=True)
    check(write_baseline=True, execute=False)
    check(write_baseline=True, select=["where-broadcast"])
    assert stored() == VERSION_1
    check(write_baseline=True)
    assert stored()["findings"] == []


def test_an_entry_stays_if_a_script_stops_before_its_function(project, check):
    project.script(OLD.replace("fit(1.0)", "def scale(x):\n    return jnp.sin(x)"), "lib.py")
    project.script("import lib\nlib.scale(1.0)\nopen('data.txt')\nlib.fit(1.0)")
    data = project.write("data.txt", "")
    check(write_baseline=True)
    data.unlink()
    check(write_baseline=True, select=["unjitted-grad"])
    assert [entry["rule"] for entry in stored()["findings"]] == ["unjitted-grad", "unchecked"]
    data.write_text("")
    check(write_baseline=True)
    assert [entry["scope"] for entry in stored()["findings"]] == ["fit"]


def test_a_named_baseline_must_exist(project, check):
    project.script(OLD)
    project.configure('baseline = "ci/known.json"')
    with pytest.raises(JaxlintError, match=r"no baseline at ci/known\.json"):
        check()
    with pytest.raises(JaxlintError, match=r"cannot write ci/known\.json"):
        check(write_baseline=True)
    os.mkdir("ci")
    check(write_baseline=True)
    assert check().baselined == 1


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<<",
        "[]",
        '{"version": 2, "findings": []}',
        '{"version": 1, "findings": [{}]}',
        json.dumps({"version": 1, "findings": [{**VERSION_1["findings"][0], "bytes": ["1 GiB"]}]}),
    ],
)
def test_a_damaged_baseline_is_an_error_and_is_left_alone(project, check, text):
    path = project.write("jaxlint-baseline.json", text)
    for write in (False, True):
        with pytest.raises(JaxlintError, match=r"jaxlint-baseline\.json is not a baseline"):
            check(write_baseline=write)
    assert path.read_text() == text


def test_unused_suppressions(project, check):
    project.script("""
        a, b = jnp.ones((9, 1)), jnp.ones(9)  # jaxlint: ignore
        jnp.where(a > 0, b, 0)  # jaxlint: ignore[where-broadcast, unjitted-grad]
        jnp.where(a > 0, b, 0)  # jaxlint: ignore
        def never_called(x, y, z):
            return x.unknown  # jaxlint: ignore[where-broadcast]
        # jaxlint: ignore-file[unjitted-init]
    """)

    def unused(**options):
        report = check(report_unused_suppressions=True, **options)
        return [(finding.line, finding.message) for finding in report.findings]

    assert check().findings == []
    assert unused() == [
        (4, "this comment hides no finding"),
        (5, "this comment hides no finding of unjitted-grad"),
        (9, "this comment hides no finding of unjitted-init"),
    ]
    assert unused(select=["where-broadcast"]) == unused(execute=False) == []


CAPTURED = """
def layer(w, x):
    return x @ w{comment}
weights = np.ones((2048, {width}), np.float32)
jax.jit(lambda x: layer(weights, x))(jnp.ones(2048))
"""


def test_a_finding_that_has_moved_is_still_accepted_at_its_former_place(project, check):
    project.script(CAPTURED.format(comment="  # jaxlint: ignore[input-sized-constant]", width=2048))
    assert check(report_unused_suppressions=True).findings == []

    entry = {"path": "script.py", "rule": "input-sized-constant", "scope": "layer", "code": "x @ w"}
    rows = [entry | {"count": 1, "bytes": [2**24]}]
    project.write("jaxlint-baseline.json", json.dumps({"version": 1, "findings": rows}))
    project.script(CAPTURED.format(comment="", width=2048))
    assert (check().findings, check().baselined) == ([], 1)
    project.script(CAPTURED.format(comment="", width=4096))
    assert [finding.line for finding in check().findings] == [7]
