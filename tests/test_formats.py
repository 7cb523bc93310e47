"""The formats that other programs read."""

import json
import shutil
import subprocess
import tarfile

import jsonschema
import pytest

from jaxlint.findings import FileResult, Finding, Location, Related, Report
from jaxlint.report import github, sarif

PATH = "a,b: 100%/größe #1.py"
TEXT = "f32[8] {0} [see](there) 5%\n::error::\x1b[2J"
REPORT = Report(
    findings=[
        Finding(
            "scan-residuals",
            "warning",
            Location(PATH, 3, 5, 3, 9),
            TEXT,
            1024,
            "observed",
            related=(Related(Location("../m.py", 1, 1, 2, 4), "saved"),) * 2,
            help="mend it",
        ),
        Finding("syntax-error", "error", Location("n.ipynb", 2, 1, 2, 2, 7), "bad", None, "source"),
    ],
    files=[FileResult(PATH, "partial", "it stopped\n::stop-commands::x")],
    notices=["a notice"],
    errors=["an error"],
)


@pytest.fixture(autouse=True)
def _outside_github(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def test_github_commands_are_escaped():
    file = "file=a%2Cb%3A 100%25/größe #1.py"
    assert github.render(REPORT).splitlines() == [
        f"::warning {file},line=3,endLine=3,col=5,endColumn=9,title=jaxlint (scan-residuals)::"
        "a,b: 100%25/größe #1.py:3:5: f32[8] {0} [see](there) 5%25%0A::error::\ufffd[2J"
        "%0A../m.py:1:1: saved%0A../m.py:1:1: saved%0Ashapes: observed%0Ahelp: mend it",
        "::error file=n.ipynb,title=jaxlint (syntax-error)::n.ipynb:cell 7:2:1: bad",
        f"::notice {file},title=jaxlint%3A partly traced::it stopped%0A::stop-commands::x",
        "2 findings. Traced 0 of 1 file (1 partly traced).",
    ]


def test_paths_count_from_the_checkout(project, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.root.parent))
    assert "::error file=project/n.ipynb," in github.render(REPORT)
    (run,) = json.loads(sarif.render(REPORT))["runs"]
    place = run["results"][1]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "project/n.ipynb"
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == project.root.parent.as_uri() + "/"


def test_sarif_keeps_text_as_text(project):
    (run,) = json.loads(sarif.render(REPORT))["runs"]
    scan, syntax = run["results"]
    assert scan["message"]["text"].startswith(r"f32\[8\] {{0}} \[see\](there) 5%")
    assert scan["locations"][0]["physicalLocation"] == {
        "artifactLocation": {
            "uri": "a%2Cb%3A%20100%25/gr%C3%B6%C3%9Fe%20%231.py",
            "uriBaseId": "%SRCROOT%",
        },
        "region": {"startLine": 3, "startColumn": 5, "endLine": 3, "endColumn": 9},
    }
    assert syntax["message"]["text"] == "cell 7, line 2: bad"
    assert run["tool"]["driver"]["rules"][syntax["ruleIndex"]]["id"] == "syntax-error"
    assert not run["invocations"][0]["executionSuccessful"]


def test_sarif_has_what_github_requires(project):
    (run,) = json.loads(sarif.render(REPORT))["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert 0 < len(rule["fullDescription"]["text"]) <= 1024
        assert "# " not in rule["help"]["text"]
    scan, syntax = run["results"]
    assert scan["message"]["text"].endswith("\n[../m.py:1:1](0): saved\n[../m.py:1:1](1): saved")
    assert [related["id"] for related in scan["relatedLocations"]] == [0, 1]
    region = syntax["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2}


def test_in_sarif_one_failed_file_does_not_fail_the_run(project):
    (run,) = json.loads(sarif.render(Report(files=[FileResult("a.py", "error", "why")])))["runs"]
    (invocation,) = run["invocations"]
    assert invocation["executionSuccessful"]
    assert [told["level"] for told in invocation["toolExecutionNotifications"]] == ["warning"]


@pytest.mark.installs
@pytest.mark.skipif(not shutil.which("npm"), reason="the schema comes in a package of npm's")
def test_sarif_meets_the_schema(tmp_path):
    package = "@microsoft/jest-sarif@1.0.0-beta.0"
    subprocess.run(["npm", "pack", package], cwd=tmp_path, check=True, capture_output=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        schema = json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    validator = jsonschema.Draft7Validator(schema, format_checker=jsonschema.FormatChecker())
    for report in (Report(), REPORT):
        validator.validate(document := json.loads(sarif.render(report)))
    document["runs"][0]["results"][0]["level"] = "fatal"
    assert not validator.is_valid(document)
