"""Tell a broadcast that was asked for from one that happened."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator, Sequence

from jaxlint.shared.record import Frame, Shape
from jaxlint.source import flow
from jaxlint.source.file import SourceFile, last_name
from jaxlint.source.sources import Sources

_ADDS_AXES = frozenset(
    "atleast_2d atleast_3d broadcast_in_dim broadcast_to expand_dims indices ix_ meshgrid ogrid "
    "rearrange".split()
)
_TRANSPOSES = frozenset("T mT matrix_transpose moveaxis swapaxes transpose".split())
_REDUCES = frozenset("dot einsum matmul ravel flatten squeeze take_along_axis".split())


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    return tuple(0 if 0 in sizes else max(sizes) for sizes in zip(*_aligned(shapes), strict=True))


def crossed_pair(shapes: Sequence[Shape]) -> tuple[int, int] | None:
    """Two operands that each have an axis of one length, which broadcasting lays crosswise.

    Axes of different lengths cannot have been meant to line up, so they are crossed on purpose.
    """
    if math.prod(broadcast_shape(shapes)) <= max(map(math.prod, shapes)):
        return None
    for (i, first), (j, second) in itertools.combinations(enumerate(_aligned(shapes)), 2):
        only_first = {a for a, b in zip(first, second, strict=True) if b == 1}
        only_second = {b for a, b in zip(first, second, strict=True) if a == 1}
        if (only_first & only_second) - {1}:
            return i, j
    return None


def stray_axis(shapes: Sequence[Shape]) -> tuple[int, int] | None:
    """Which of two crossed operands has a unit axis without which they line up, and that axis."""
    for operand in sorted((0, 1), key=lambda i: -len(shapes[i])):
        shape, other = shapes[operand], shapes[1 - operand]
        for axis in (axis for axis in range(-1, -len(shape) - 1, -1) if shape[axis] == 1):
            pair = [shape[:axis] + shape[len(shape) + axis + 1 :], other]
            fits = all(a == b or 1 in (a, b) for a, b in zip(*_aligned(pair), strict=True))
            if fits and not crossed_pair(pair):
                return operand, axis
    return None


def how_to_align(shapes: Sequence[Shape]) -> str:
    """Advice for two crossed operands."""
    if (stray := stray_axis(shapes)) is None:
        return "give both the same axes, in the same order"
    return f"use `.squeeze({stray[1]})` on the {shapes[stray[0]]} operand"


def spells_out_axes(
    sources: Sources, operand: ast.expr, stack: Sequence[Frame], transposes_count: bool
) -> bool:
    """Whether the operand is given its unit axes here, or in the call that passes it in.

    A column made further away is as likely to be the cause of the accident.
    """
    source = sources[stack[0].path]
    caller = sources[stack[1].path].call_at(stack[1]) if len(stack) > 1 else None
    markers = _ADDS_AXES | _TRANSPOSES if transposes_count else _ADDS_AXES
    for node in _shape_givers(source, operand, set()):
        if _adds_axes(source, node, markers):
            return True
        passed = caller and isinstance(node, ast.Name) and flow.passed_value(source, node, caller)
        if passed and _adds_axes(sources[stack[1].path], passed, markers):
            return True
    return False


def _aligned(shapes: Sequence[Shape]) -> list[Shape]:
    rank = max(map(len, shapes))
    return [(1,) * (rank - len(shape)) + shape for shape in shapes]


def _shape_givers(source: SourceFile, node: ast.expr, seen: set[ast.expr]) -> Iterator[ast.expr]:
    """The parts of an expression whose shape can pass into its own."""
    if node in seen:
        return
    seen.add(node)
    yield node
    parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if isinstance(node, ast.Name):
        parts = flow.assigned_values(source, node)
    elif isinstance(node, ast.Attribute):
        classes = (cls for cls in source.parents if isinstance(cls, ast.ClassDef))
        parts += [value for cls in classes for value in flow.attribute_values(cls, node.attr)]
    elif isinstance(node, ast.Subscript):
        parts = [node.value]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        parts = []
    elif isinstance(node, ast.Call):
        sets_keepdims = any(keyword.arg == "keepdims" for keyword in node.keywords)
        reduces = sets_keepdims or last_name(node.func) in _REDUCES
        parts = [] if reduces else [*parts, *flow.returned_values(source, node)]
    for part in parts:
        yield from _shape_givers(source, part, seen)


def _adds_axes(source: SourceFile, node: ast.expr, markers: frozenset[str]) -> bool:
    if isinstance(node, ast.Subscript):
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return any(_is(index, None) or last_name(index) == "newaxis" for index in indices)
    if isinstance(node, ast.Call) and last_name(node.func) == "reshape":
        sizes = [size for arg in node.args for size in getattr(arg, "elts", [arg])]
        return any(_is(size, 1) for size in sizes)
    function = node.func if isinstance(node, ast.Call) else node
    if imported := source.qualified_name(function):
        return imported.rpartition(".")[2] in markers
    return isinstance(function, ast.Attribute) and function.attr in markers & _TRANSPOSES


def _is(node: ast.expr, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value == value
