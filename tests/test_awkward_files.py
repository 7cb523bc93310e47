"""Files as people save them give the clean file's findings, or a message with the cause."""

import glob
import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.errors import JaxlintError

CALL = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"
CLEAN = f"# A comment.\nimport jax.numpy as jnp\nif True:\n    é = 'ü'; {CALL}\n"


def notebook(**fields):
    cells = [{"cell_type": "code", "source": CLEAN.splitlines(keepends=True)}]
    return json.dumps({"cells": cells, **fields}).encode()


SAME = {
    "clean.py": CLEAN.encode(),
    "crlf.py": CLEAN.replace("\n", "\r\n").encode(),
    "cr.py": CLEAN.replace("\n", "\r").encode(),
    "bom.py": CLEAN.encode("utf-8-sig"),
    "latin.py": CLEAN.replace("A comment.", "coding: latin-1").encode("latin-1"),
    "tabs.py": CLEAN.replace("    ", "\t").encode(),
    "feed.py": CLEAN.replace("if", "\fif").replace("A comment.", "\f\x1c\u2028").encode(),
    "no_newline.py": CLEAN.strip().encode(),
    "größe 模型/with space.py": CLEAN.encode(),
    "UPPER.PY": CLEAN.encode(),
    "bare.ipynb": notebook(),
    "null.ipynb": notebook(metadata=None),
    "odd.ipynb": notebook(metadata={"kernelspec": "python3", "language_info": []}),
    "future.ipynb": notebook(nbformat_minor=9).replace(b"]}]", b']}, {"cell_type": "sql"}]'),
    "bom.ipynb": b"\xef\xbb\xbf" + notebook(metadata={"kernelspec": {"name": "x"}}),
}
if sys.platform == "linux":
    SAME[os.fsdecode(b"not\xe9utf8.py")] = CLEAN.encode()
EXPLAINED = {
    "empty.py": (b"", "skipped", "does not use JAX"),
    "undeclared.py": (CLEAN.encode("latin-1"), "error", "not valid utf-8"),
    "unknown.py": (b"# coding: klingon\n", "error", "unknown encoding"),
    "wide.py": (CLEAN.encode("utf-16"), "error", "UTF-16"),
    "nul.py": (b"x = 1\0", "error", "null bytes"),
    "empty.ipynb": (b"", "error", "not a notebook"),
    "old.ipynb": (b'{"worksheets": []}', "error", "format 4"),
    "huge.py": (b"#" * (9 << 20), "error", "it is 9.0 MiB, and the limit is 8.0 MiB"),
    "deep.py": (b"import jax\nx = 1" + b" + 1" * 1200, "error", "nested more than 1,000 deep"),
    "deeper.py": (b"import jax\nx = 1" + b" + 1" * 99999, "error", "nested more than 1,000 deep"),
    "long.py": (b"import jax\nx = jax.numpy.ones(2)" + b" + 1" * 900, "traced", ""),
    "doubling.py": (
        b"import jax\nf = jax.jit(jax.numpy.sin)\n"
        + b"f = jax.jit(lambda x, f=f: f(f(x)))\n" * 20
        + b"f(1.0)",
        "error",
        "equations, and the limit is 500,000",
    ),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("awkward")
    for name, content in {**SAME, **{name: case[0] for name, case in EXPLAINED.items()}}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(content)
    (root / "loop.py").symlink_to("loop.py")
    (root / "circle").symlink_to(".")
    os.mkfifo(root / "pipe.py")
    command = [sys.executable, "-m", "jaxlint", "--python", sys.executable, "--output-format=json"]
    done = subprocess.run(command, cwd=root, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (1, b"")
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", SAME, ids=ascii)
def test_same_finding(report, name):
    (finding,) = [finding for finding in report["findings"] if finding["path"] == name]
    column = 11 if name == "tabs.py" else 14
    expected = {"line": 4, "column": column, "end_column": column + len(CALL), "bytes": 324}
    assert expected.items() <= finding.items()


@pytest.mark.parametrize("name", EXPLAINED)
def test_cause_is_named(report, name):
    (result,) = [result for result in report["files"] if result["path"] == name]
    assert result["status"] == EXPLAINED[name][1]
    assert EXPLAINED[name][2] in (result["reason"] or "")


def test_a_link_that_leads_nowhere_is_an_error_by_name(project):
    os.symlink("loop.py", "loop.py")
    with pytest.raises(JaxlintError, match=r"loop\.py: Too many levels of symbolic links"):
        project.lint("loop.py")


def newer_python():
    names = [f"python3.{minor}" for minor in range(max(12, sys.version_info.minor + 1), 16)]
    versions = os.path.expanduser(os.environ.get("PYENV_ROOT", "~/.pyenv")) + "/versions"
    found = [path for name in names for path in glob.glob(f"{versions}/*/bin/{name}")]
    found += filter(None, map(shutil.which, names))
    return next(
        (p for p in found if not subprocess.run([p, "-c", ""], capture_output=True).returncode),
        None,
    )


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the syntax is not new to this Python")
def test_syntax_that_only_the_projects_interpreter_knows(project):
    python = newer_python() or pytest.skip("needs Python 3.12 or later")
    code = "import jax\ntype Pair[T] = tuple[T, T]\ndef fit[T](x: T):\n    f'{'a'}'\n"
    code += "    for _ in range(99): jax.grad(abs)(x)\nfit(1.0)\n"
    project.write("new.py", code)
    project.write(
        "new.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": code + "!ls"}]})
    )
    project.write("broken.py", code + "def (")
    findings = lint(["."], Options(python=python, execute=False)).findings
    assert [(f.path, f.rule, f.line) for f in findings] == [
        ("broken.py", "syntax-error", 7),
        ("new.ipynb", "unjitted-grad", 5),
        ("new.py", "unjitted-grad", 5),
    ]


def test_no_exec_starts_no_interpreter_of_the_projects(project):
    venv.create(project.root / ".venv")
    python = project.root / ".venv/bin/python"
    python.unlink()
    python.write_text(f"#!/bin/sh\ntouch {project.root}/started\n")
    python.chmod(0o755)
    project.write("broken.py", "def (")
    for execute in (False, True):
        lint(["."], Options(execute=execute))
        assert (project.root / "started").exists() == execute
