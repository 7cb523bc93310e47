import json
import os
import pty
import subprocess
import sys

import pytest

from conftest import WAIT_FOR_GO
from jaxlint import registry
from jaxlint.cli import main

MODEL = """
def energy(poles, grid):
    def add_pole(total, pole):
        return total + jnp.sin(grid - pole), None

    größe = jax.lax.scan(add_pole, grid, poles)
    return größe[0].sum()
jax.jit(jax.grad(energy))(jnp.ones(1024), jnp.ones((256, 8192)))
"""
FULL = """\
warning[scan-residuals]: this scan keeps 8.0 GiB for the backward pass
  --> src/model.py:8:13
   |
 6 |         return total + jnp.sin(grid - pole), None
   |                        -------------------- f32[256,8192], saved at each of 1,024 steps
 8 |     größe = jax.lax.scan(add_pole, grid, poles)
   |             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
   = shapes: observed, from the call at src/model.py:10
   = help: wrap `add_pole` in `jax.checkpoint`: that takes it from 8.0 GiB to 8.0 MiB, \
with the same FLOPs

1 finding. Traced 1 of 1 file.
"""


@pytest.fixture
def run(project, capsys):
    def run(*arguments):
        status = main(arguments)
        return status, *capsys.readouterr()

    return run


def test_full_output(project, run):
    project.script(MODEL, "src/model.py")
    assert run("--python", sys.executable) == (1, FULL, "")


def test_json_output_keeps_the_contract(project, run):
    project.script(MODEL + "print('noise')", "src/model.py")
    project.write("broken.py", "x = 1\ndef f(:\n")
    project.write("plain.py", "raise SystemExit('never run')")
    status, out, _ = run(".", "--output-format", "json", "--no-cache", "--python", sys.executable)
    document = json.loads(out)
    syntax, scan = document["findings"]
    assert (status, document["version"]) == (1, 1)
    assert (syntax["rule"], syntax["line"], syntax["bytes"]) == ("syntax-error", 2, None)
    expected = {
        "rule": "scan-residuals",
        "severity": "warning",
        "path": "src/model.py",
        "line": 8,
        "column": 13,
        "end_line": 8,
        "end_column": 48,
        "message": "this scan keeps 8.0 GiB for the backward pass",
        "bytes": 8 << 30,
        "evidence": "observed",
    }
    assert expected.items() <= scan.items()
    assert [file["status"] for file in document["files"]] == ["error", "skipped", "traced"]
    assert document["files"][2] == {
        "path": "src/model.py",
        "status": "traced",
        "reason": None,
        "programs": 1,
        "gradients": 1,
        "stopped_at": None,
        "suggestion": None,
        "launch": None,
        "stop": None,
    }


def test_concise_output(project, run):
    project.write("broken.py", "x = (")
    status, out, _ = run("--output-format", "concise")
    assert status == 1
    assert out.startswith("broken.py:1:5: error[syntax-error]: '(' was never closed\n")


def test_a_run_that_traced_nothing_does_not_read_as_a_pass(project, run):
    assert run()[1] == "Nothing was checked: there are no Python files to lint.\n"
    project.script(MODEL)
    assert run("--no-exec")[1].splitlines() == [
        "not traced: script.py: --no-exec was given",
        "Only the source was read, which misses most hazards. Traced 0 of 1 file (1 not traced).",
    ]


def test_source_text_cannot_drive_the_terminal(project, run):
    project.write("broken.py", "x = ('\x1b[2J'")
    assert "\x1b" not in run()[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent: no such file or folder"),
        (["notes.txt"], "notes.txt: not a Python file"),
        (["--select", "scan-residual"], "did you mean `scan-residuals`?"),
        (["--ignore", "unjited-grad"], "did you mean `unjitted-grad`?"),
        (["--python", "absent/python"], "there is no Python interpreter at `absent/python`"),
        (["explain", "where-broad"], "did you mean `where-broadcast`?"),
    ],
)
def test_bad_usage_is_status_2(project, run, arguments, message):
    project.write("notes.txt", "")
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_rules_and_explain(run):
    listing = run("rules")[1]
    assert "unjitted-grad (memory, on, bytes = 256.0 MiB, calls = 20)" in listing
    for name in registry.rule_names():
        assert name in listing
        assert run("explain", name)[1].startswith(f"# {name}\n")


def test_version_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "jaxlint", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("jaxlint ")
    assert "argparse" in imported
    assert not imported & {"jax", "libcst", "networkx", "rich"}


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_progress_and_colour(project, no_colour):
    project.script(MODEL)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    command = [sys.executable, "-m", "jaxlint", "--python", sys.executable]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        while b"Traced 1 of 1" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"Tracing" in shown
    assert (b"\x1b[1;33mwarning" in shown) == (not no_colour)


def test_a_terminal_shows_findings_while_other_scripts_still_run(project):
    project.script(MODEL, "a.py")
    project.script(WAIT_FOR_GO + "jnp.ones(3).sum()", "b.py")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "jaxlint", "--python", sys.executable]
    environment, shown = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}, b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        while b"scan-residuals" not in shown:
            shown += os.read(ours, 4096)
        project.write("go", "")
        while b" of 2" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"Traced 2 of 2" in shown
