"""An edit runs again only what it can have changed, and the answer is that with no cache."""

import ast
import json
import random
import sys
from pathlib import Path

import pytest

from jaxlint.engine import file_run
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.report import json_format

LIBRARY = """
import jax
import jax.numpy as jnp

SCALE = 1

def table(n):
    "A column against a row."
    return jnp.where(jnp.ones((n * SCALE, 1)) > 0, jnp.ones(n * SCALE), 0.0).sum()

def size():
    return 10

def batches():
    yield 12

def spectrum(poles):
    def add(total, pole):
        return total + jnp.log(jnp.ones((256, 8192)) - pole), None
    return jax.lax.scan(add, jnp.zeros((256, 8192)), poles)[0].sum()

class Model:
    def width(self):
        return 14

    def depth(self):
        return 16
"""
SCRIPTS = {
    "a.py": "import lib\nprint(lib.table(lib.size()))\n",
    "b.py": "import lib\nn = lib.Model().width()\nif lib.table(n) > 1:\n    lib.table(2 * n)\n",
    "c.py": "import jax, lib\nlib.batches()\njax.grad(lib.spectrum)(jax.numpy.ones(2048))\n",
    "d.py": "import jax, lib\njax.grad(abs)(1.0)\nopen('absent')\nlib.table(lib.Model().depth())\n",
}


@pytest.fixture
def rerun(project, workers):
    """The files that a lint with the cache runs. Its report must be that of one without."""

    def rerun(*paths, **options):
        paths, workers.ran = paths or SCRIPTS, []
        cached = lint(paths, Options(python=sys.executable, **options), workers=workers)
        ran = sorted(set(workers.ran))
        options = Options(python=sys.executable, use_cache=False, **options)
        fresh = lint(paths, options, workers=workers)
        assert json_format.render(cached) == json_format.render(fresh)
        rerun.findings = cached.findings
        return ran

    for name, text in {"lib.py": LIBRARY, **SCRIPTS}.items():
        project.write(name, text)
    return rerun


def edit(old, new, name="lib.py"):
    text = Path(name).read_text()
    assert text.count(old) == 1
    Path(name).write_text(text.replace(old, new))


def test_an_edit_runs_only_the_scripts_that_ran_that_code(rerun):
    assert rerun() == list(SCRIPTS)
    before = {finding.rule: finding.line for finding in rerun.findings}
    assert set(before) == {"where-broadcast", "scan-residuals", "unchecked"}

    edit("SCALE = 1", "# How large.\nSCALE   =   (1)")
    edit("    def add(total, pole):", "    def add(\n        total,\n        pole,\n    ):")
    edit("import", "# A comment.\nimport", "d.py")
    assert rerun() == []
    moved = {finding.rule: finding.line - before[finding.rule] for finding in rerun.findings}
    assert moved == {"where-broadcast": 1, "scan-residuals": 4, "unchecked": 1}

    edit("return 10", "n = 11\n    return n")
    assert rerun() == ["a.py"]
    edit("return 14", "return 15")
    assert rerun() == ["b.py"]
    edit("yield 12", "yield 13")
    assert rerun() == []
    edit("yield 13", "return table(40)")  # It now runs when it is called.
    assert "c.py" in rerun()
    edit("(1)", "2")
    assert rerun() == list(SCRIPTS)


def test_the_rules_run_again_only_if_code_that_they_read_has_changed(project, rerun, monkeypatch):
    put = "def put(x):\n    return x.at[0].set(1)\n\ndef unused():\n    return 1\n"
    project.write("updates.py", put)
    project.write("a.py", "import jax, updates\nprint(updates.put(jax.numpy.ones(3)))")
    applied, checked = [], file_run.checked
    monkeypatch.setattr(file_run, "checked", lambda *args: applied.append(1) or checked(*args))

    def uses_the_kept_findings(old, new):
        edit(old, new, "updates.py")
        applied.clear()
        assert rerun("a.py") == []
        return len(applied) == 1  # That is the run with no cache.

    rerun("a.py")
    assert uses_the_kept_findings("def put(x):", "# A comment.\n\ndef put(x):  # Another.")
    assert not uses_the_kept_findings("return 1", "return 2")
    assert not uses_the_kept_findings("set(1)", "set(\n1)")


def test_an_edit_that_keeps_a_module_from_loading_counts_wherever_it_is(rerun):
    rerun("a.py")
    edit("return 14", "break")
    assert rerun("a.py") == ["a.py"]


def test_unsaved_text_and_records_use_the_cache_and_do_not_spoil_it(project, rerun):
    rerun("a.py", "b.py")
    unsaved = "# New.\n" + Path("lib.py").read_text().replace("return 10", "return 30")
    contents = {project.root / "lib.py": unsaved.encode()}
    assert rerun("a.py", "b.py", contents=contents, keep_records=True) == ["a.py"]
    assert rerun("a.py", "b.py") == []


@pytest.mark.parametrize(
    ("size", "old", "new"),
    [
        ("len(inspect.getsource(lib.size))", "return 10", "return  10"),
        ("len(open(lib.__file__).read()) // 2", "return 10", "return 10  # Ten."),
        ("len(pathlib.Path('lib.py').read_bytes())", "return 10", "return 10  # Ten."),
        ("len(linecache.getline(lib.__file__, 4))", "SCALE = 1", "SCALE =  1"),
        ("lib.size.__code__.co_firstlineno", "SCALE = 1", "\nSCALE = 1"),
        ("len(lib.size.__doc__ or 'none')", "return 10", "'How large.'\n    return 10"),
        ("runpy.run_path('lib.py')['size']()", "return 10", "return 20"),
    ],
)
def test_a_script_that_reads_source_text_depends_on_it(project, rerun, size, old, new):
    project.write("a.py", f"import inspect, lib, linecache, pathlib, runpy\nlib.table({size})")
    rerun("a.py")
    [before] = rerun.findings
    edit(old, new)
    assert rerun("a.py") == ["a.py"]
    assert rerun.findings[0].bytes != before.bytes


def test_a_notebook_that_was_only_run_or_described_is_not_traced_again(project, rerun):
    def save(*cells):
        project.write("n.ipynb", json.dumps({"cells": cells, "nbformat": 4, "metadata": {}}))

    code = {"cell_type": "code", "source": "import jax, lib\nlib.table(10)", "outputs": []}
    save(code)
    rerun("n.ipynb")
    save({"cell_type": "markdown", "source": "# Title"}, {**code, "execution_count": 3})
    assert rerun("n.ipynb") == []
    assert rerun.findings[0].origin.endswith("n.ipynb:cell 2:2")


def edited(text, rng):
    lines = text.split("\n")
    n = rng.choice([n for n, line in enumerate(lines) if line.strip()])
    line, indent = lines[n], " " * (len(lines[n]) - len(lines[n].lstrip()))
    lines[n] = rng.choice(
        [
            f"{indent}# A comment.\n{line}",
            f"\n{line}  # Another.",
            f"{indent}pass\n{line}",
            line.replace("(", "(\n" + indent + "  ", 1),
            line.replace(", ", " ,  "),
            line.replace("1", rng.choice("23"), 1),
            line.replace("return ", "return 1 + "),
            "",
        ]
    )
    return ast.unparse(ast.parse(text)) if rng.random() < 0.1 else "\n".join(lines)


def test_random_edits_give_the_answer_of_a_run_with_no_cache(rerun):
    rng, spared = random.Random(18), 0
    rerun()
    for _ in range(12):
        path = Path(rng.choice(["lib.py", "lib.py", "lib.py", *SCRIPTS]))
        text = edited(path.read_text(), rng)
        try:
            ast.parse(text)
        except SyntaxError:
            continue
        path.write_text(text)
        spared += len(SCRIPTS) - len(rerun())
    assert spared > 20
