import json
import sys

import pytest

from jaxlint.cli import main
from jaxlint.shared.notebook import read_notebook

WIDE = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"


def notebook(*cells, **metadata):
    cells = [{"cell_type": "code", "source": c} if isinstance(c, str) else c for c in cells]
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4})


def test_findings_name_the_cell_and_line(project, capsys):
    project.write(
        "study.ipynb",
        notebook(
            {"cell_type": "markdown", "source": ["# Title"]},
            "!pip install jax\n%env JAX_ENABLE_X64=1\nimport jax.numpy as jnp",
            "%%bash\nrm -rf *",
            {"cell_type": "code", "source": ["1 / 0"], "outputs": [{"output_type": "error"}]},
            f"%%time\ndisplay(1)\n%timeit -n 3 {WIDE}",
            f"{WIDE}  # jaxlint: ignore",
            "from asyncio import *\ntask = create_task(sleep(0, 3))\nawait sleep(0)",
            "size = await task",
            "jnp.ones(size)",
        ),
    )
    before = project.snapshot()
    assert main(["--python", sys.executable]) == 1
    out = capsys.readouterr().out
    assert "giving (9, 9): 648 B\n  --> study.ipynb:cell 5:3:14\n" in out
    assert f" 3 | %timeit -n 3 {WIDE}\n" in out
    assert out.endswith("1 finding. Traced 1 of 1 file.\n")
    assert project.snapshot() == before


def test_a_bad_cell_costs_only_what_depends_on_it(project):
    project.write("a.ipynb", notebook("import jax.numpy as jnp", "\nx = = 1", WIDE, "\n\n1 / 0"))
    project.write("b.IPYNB", "{not json")
    project.write("c.ipynb", notebook("x <- c(1)[[", kernelspec={"language": "R"}))
    report = project.lint()
    assert [(f.rule, f.path, f.location.cell, f.line) for f in report.findings] == [
        ("syntax-error", "a.ipynb", 2, 2),
        ("where-broadcast", "a.ipynb", 3, 1),
        ("syntax-error", "b.IPYNB", None, 1),
    ]
    assert [file.status for file in report.files] == ["partial", "error", "skipped"]
    assert "stopped at cell 4, line 3: ZeroDivisionError" in report.files[0].reason


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("x = (a\n% b\n!= c)", "x = (a\n% b\n!= c)"),
        ('s = """\n!keep\n"""\n!drop', 's = """\n!keep\n"""\npass'),
        ("if a:\n    !ls\nfiles = !ls", "if a:\n    pass\nfiles = []"),
        ("!pip install \\\n  jax\njnp.sum?", "\npass\npass"),
        ("%time ! cp a b\npip install jax", "pass\npass"),
        ("%time y = f(x)", "0;    y = f(x)"),
        ("time = 1\ntimeit -n 5 f(x)", "time = 1\n0;          f(x)"),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
        ("", ""),
        ("pip install jax==0.10.2", "pass"),
        ("cd /content", "pass"),
        ("env += 1", "env += 1"),
        ("cat @ w", "cat @ w"),
        (">>> for i in r:\n...     f(i)", "for i in r:\n    f(i)"),
        ("In [1]: x = 1\n   ...: y = 2", "x = 1\ny = 2"),
        ('s = """\n>>> a\n"""', 's = """\n>>> a\n"""'),
        ("%time for i in r: f(i)", "for       i in r: f(i)"),
        ("%prun -s time f(x)\n%timeit f($x)", "0;            f(x)\npass"),
        ("y = %time f(x)", "y =       f(x)"),
        ("d['a'] = !ls\nx[0]?\n/f 1\n%env A=$a", "d['a'] = []\npass\npass\npass"),
        ("%%timeit -n 3 x = g()\n  f(x)", "0;            x = g()\nf(x)"),
        ("%%timeit -o\nf(x)", "\nf(x)"),
        ("%%capture\n%%bash\necho a b", "\n\n"),
    ],
)
def test_magics(cell, python):
    assert read_notebook(notebook(cell).encode()).text == python + "\n"


def test_an_error_is_not_blamed_on_a_line_that_only_looks_like_a_magic():
    (cell,) = read_notebook(notebook("x = (a\n% b)\ny = = 1").encode()).cells
    assert cell.problem.lineno == 3


def test_the_slow_side_of_a_timing_comparison_is_left_alone(project):
    slow = "import jax\ndef slow():\n    return [jax.grad(jax.numpy.sin)(1.0) for _ in range(30)]"
    project.write("alone.ipynb", notebook(slow, "%timeit slow()"))
    project.write("compared.ipynb", notebook(slow, "%timeit slow()\n%timeit jax.numpy.cos(1.0)"))
    findings = project.lint(select=["unjitted-grad"]).findings
    assert [finding.path for finding in findings] == ["alone.ipynb"]


def test_code_in_another_language_is_passed_over():
    document = json.loads(notebook("SELECT a FROM b", "x = 1"))
    document["cells"][0]["metadata"] = {"vscode": {"languageId": "sql"}}
    assert read_notebook(json.dumps(document).encode()).text == "x = 1\n"
    document["metadata"] = {"kernelspec": {"name": "ir"}}
    assert read_notebook(json.dumps(document).encode()).cells == ()
