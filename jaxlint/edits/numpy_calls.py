"""Turn calls of NumPy into calls of `jax.numpy`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxlint.edits.edit import Edit
from jaxlint.shared import libraries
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


def wider_and_wider(
    source: SourceFile, *pieces: ast.AST | None
) -> Iterator[tuple[Edit, list[str]]]:
    """An edit for each piece of code that has more NumPy than the last, and what it replaces.

    NumPy cannot go on from a tracer, so the calls that follow one may have to change too.
    """
    count = 0
    for piece in filter(None, pieces):
        functions = numpy_functions(source, piece)
        if len(functions) > count:
            count, edit = len(functions), Edit(source)
            names = [source.qualified_name(function) or "" for function in functions]
            for function, name in zip(functions, names, strict=True):
                edit.replace(function, edit.name(f"jax.{name}", function))
            yield edit, names
