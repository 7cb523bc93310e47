"""Edits on text alone, with no dry run."""

import ast
import codecs
import json
import textwrap
from pathlib import Path

import pytest

from jaxlint.edits import Edit, scopes
from jaxlint.edits.edit import CannotEdit
from jaxlint.fixes.content import check_text, edited_content
from jaxlint.source.file import SourceFile


def edited(content, change, name="file.py"):
    """`change` is given the edit, and a function that finds a node by its code."""
    source = SourceFile(Path(name), content)

    def node(code):
        found = (n for n in reversed(source.parents) if isinstance(n, ast.expr | ast.stmt))
        return next(n for n in found if code in (ast.unparse(n), getattr(n, "name", None)))

    edit = Edit(source)
    change(edit, node)
    result = edited_content(edit, content)
    check_text(source, SourceFile(Path(name), result))
    return result


def jit_f(edit, node):
    edit.wrap(node("f"), "jax.jit")


def hoist_f(edit, node):
    place = scopes.statement_in(edit.source, edit.source.tree, node("f"))
    edit.insert_before(place, f"g = {edit.name('jax.jit', place)}({edit.keep(node('f'))})")
    edit.replace(node("f"), "g")


TEXT = "from jax import grad\n\x0c\n# Größe \nfor é in y:\n\tx = 'ü' + f( é )  # Why."
FIXED = (
    "import jax\nfrom jax import grad\n\x0c\ng = jax.jit(f)\n# Größe \n"
    "for é in y:\n\tx = 'ü' + g( é )  # Why."
)
SAVED_AS = {
    "no final newline": str.encode,
    "crlf": lambda text: (text + "\n").replace("\n", "\r\n").encode(),
    "cr": lambda text: (text + "\n").replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("y:\n", "y:\r\n").encode() + b"\r\n\n  \n",
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "coding line": lambda text: f"#!/bin/python\n# coding: latin-1\n{text}\n".encode("latin-1"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_file_keeps_its_form(saved):
    assert edited(saved(TEXT), hoist_f) == saved(FIXED)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import jax as J\nf", "import jax as J\nJ.jit(f)"),
        ("import jax\nfrom jax import jit as j\nf", "import jax\nfrom jax import jit as j\nj(f)"),
        ("import jax.numpy as np\nf", "import jax\nimport jax.numpy as np\njax.jit(f)"),
        ("x\n# %%\nimport optax\nf", "x\n# %%\nimport jax\nimport optax\njax.jit(f)"),
        ('"""Doc."""\nf', '"""Doc."""\nimport jax\njax.jit(f)'),
        (
            "import os\nos.environ['A'] = ''\nimport optax\nf",
            "import os\nos.environ['A'] = ''\nimport jax\nimport optax\njax.jit(f)",
        ),
        (
            "from jax import jit\ndef g(jit):\n  f",
            "import jax\nfrom jax import jit\ndef g(jit):\n  jax.jit(f)",
        ),
        ("import flax\njax = 1\nf", "import flax\nimport jax as jax_2\njax = 1\njax_2.jit(f)"),
        ("if a:\n    import jax\nf", "if a:\n    import jax\nimport jax\njax.jit(f)"),
        ("def g():\n    import jax\n    f", "def g():\n    import jax\n    jax.jit(f)"),
        ("import jax\n(  # Why.\n  f\n)(x)", "import jax\n(  # Why.\n  jax.jit(f)\n)(x)"),
    ],
)
def test_names_are_spelled_as_the_file_spells_them(before, after):
    assert edited(before.encode(), jit_f).decode() == after


def test_arguments_and_parameters_follow_the_layout():
    def change(edit, node):
        edit.add_parameter(node("g"), "z").add_argument(node("h(a, b)"), "z")
        edit.add_argument(node("k((a for a in b))"), "z=z")

    before = """
        def g(
            x,  # First.
        ):
            h(
                a,
                b,  # Second.
            )
            k(a for a in b)
        """
    after = """
        def g(
            x,  # First.
            z,
        ):
            h(
                a,
                b,  # Second.
                z,
            )
            k((a for a in b), z=z)
        """
    assert edited(textwrap.dedent(before).encode(), change).decode() == textwrap.dedent(after)


def test_no_comment_is_lost():
    def undecorate(edit, node):
        edit.undecorate(node("g"), node("d"))

    assert edited(b"@d  # Why.\ndef g(): ...\n", undecorate) == b"# Why.\ndef g(): ...\n"
    with pytest.raises(CannotEdit, match="drop a comment"):
        edited(b"x = f(\n  1,  # Why.\n)\n", lambda edit, node: edit.replace(node("f(1)"), "0"))


def notebook(*sources):
    output = {"output_type": "execute_result", "data": {"text/plain": "é", "size": "1E3"}}
    cells = [{"cell_type": "markdown", "source": ["f(x)"]}]
    cells += [{"source": s, "cell_type": "code", "outputs": [output]} for s in sources]
    return {"metadata": {"source": "f"}, "cells": cells, "nbformat": 4}


LAYOUTS = {
    "jupyter": lambda document: json.dumps(document, indent=1, ensure_ascii=False).encode() + b"\n",
    "minified": lambda document: json.dumps(document, separators=(",", ":")).encode(),
    "windows": lambda document: (
        json.dumps(document, indent="\t").replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "utf-16": lambda document: codecs.BOM_UTF16_BE + json.dumps(document).encode("utf-16-be"),
    "own spellings": lambda document: (
        json.dumps(document, indent=2).replace('"1E3"', "1E3").replace("<", "\\u003c").encode()
    ),
}


@pytest.mark.parametrize("saved", LAYOUTS.values(), ids=LAYOUTS)
def test_notebook_keeps_all_but_the_edited_lines(saved):
    before = notebook("!ls\nimport flax", ["%%time\n", "1 < 2\n", "%time é = f(x)"])
    after = notebook(
        "!ls\nimport flax\nimport jax",
        ["%%time\n", "1 < 2\n", "g = jax.jit(f)\n", "%time é = g(x)"],
    )
    assert edited(saved(before), hoist_f, "file.ipynb") == saved(after)


def test_indented_cell_stays_indented():
    before, after = (
        notebook("import jax", ["  f(x)"]),
        notebook("import jax", ["  g = jax.jit(f)\n", "  g(x)"]),
    )
    assert json.loads(edited(json.dumps(before).encode(), hoist_f, "file.ipynb")) == after
