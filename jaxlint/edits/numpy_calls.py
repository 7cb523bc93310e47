"""Turn calls of NumPy into calls of `jax.numpy`."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from jaxlint import libraries
from jaxlint.edits.edit import Edit
from jaxlint.source.file import SourceFile

# They have no counterpart that gives the same values.
_HOST_ONLY = ("numpy.random", "numpy.load", "numpy.loadtxt", "numpy.testing", "numpy.ma")


def numpy_functions(source: SourceFile, code: ast.AST) -> list[ast.expr]:
    """Each `np.f` that is called in `code`, or indexed as `np.mgrid` is."""
    used = (
        node.func if isinstance(node, ast.Call) else node.value
        for node in ast.walk(code)
        if isinstance(node, ast.Call | ast.Subscript)
    )
    return [
        node
        for node in used
        if (name := source.qualified_name(node) or "").startswith("numpy.")
        and not libraries.is_within(name, _HOST_ONLY)
    ]


def with_jax_numpy(source: SourceFile, functions: Iterable[ast.expr]) -> Edit:
    edit = Edit(source)
    for function in functions:
        edit.replace(function, edit.name(f"jax.{source.qualified_name(function)}", function))
    return edit
