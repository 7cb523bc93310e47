"""Shorten a long loop that only does NumPy arithmetic, and mark all that it sets as made up.

If a size then turns out to follow from it, another run takes the loop whole.
"""

from __future__ import annotations

import ast
import contextlib
import itertools
from collections.abc import Iterator
from types import FrameType
from typing import Any

import jax
import numpy as np

from ...shared.libraries import ARRAY_PACKAGES, package_of
from ...shared.record import choices
from .. import run_state
from ..arrays import unknowns
from ..arrays.shape_only_numpy import ShapeOnlyNumpyArray
from ..observers.paths import MISSING, path_of
from ..project import position
from . import iterators, variables
from .syntax import loop_at, within

# A longer one would not end within the time limit.
LONGEST_RUN_WHOLE = 5_000_000
ITERATIONS_RUN = 64
_PURE_BUILTINS = frozenset("abs bool float int len max min pow print range round sum".split())
_STATEMENTS = (ast.Assign, ast.AugAssign, ast.Expr, ast.For, ast.If, ast.Pass)
_NUMBERS = (int, float, np.number, np.bool_)


def shortened(iterator: Iterator[Any], frame: FrameType) -> Iterator[Any] | None:
    """None unless the loop's source shows all that it changes."""
    place = position(frame)
    loop, guesses = loop_at(place), run_state.current.guesses
    if choices.compute(place) in run_state.current.loops.chosen or not isinstance(loop, ast.For):
        return None
    nodes = [node for statement in loop.body for node in (statement, *within(statement))]
    appends = [s.value for s in loop.body if isinstance(s, ast.Expr) and _is_append(s.value, frame)]
    if not all(node in appends or _is_arithmetic(node, frame) for node in nodes):
        return None
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    lists = [_value(call.func.value, frame) for call in appends]  # type: ignore[attr-defined]

    def run() -> Iterator[Any]:
        lengths = list(map(len, lists))
        yield from itertools.islice(iterator, ITERATIONS_RUN // 2)
        shapes = [np.shape(_value(node, frame)) for node in stored if _is_held(node, frame)]
        yield from itertools.islice(iterator, ITERATIONS_RUN // 2)
        left = int(iterators.remaining(iterator) or 0)
        is_steady = shapes == [np.shape(_value(n, frame)) for n in stored if _is_held(n, frame)]
        added = [items[length:] for items, length in zip(lists, lengths, strict=True)]
        if not (is_steady and len(shapes) == len(stored) and all(map(_are_alike, added))):
            yield from iterator
            return
        origin = unknowns.Origin(place, is_computable=left <= LONGEST_RUN_WHOLE)
        guesses.hand_out(origin)
        for node in (*stored, *ast.walk(loop.target)):
            _mark(node, frame, origin)
        for items in lists:
            items += [unknowns.marked(items[-1], origin)] * left

    return run()


def _is_arithmetic(node: ast.AST, frame: FrameType) -> bool:
    if isinstance(node, ast.stmt):
        return isinstance(node, _STATEMENTS)
    if isinstance(node, ast.Name | ast.Attribute):
        return not isinstance(_held_at(node, frame), jax.Array)
    if not isinstance(node, ast.Call):
        return not isinstance(node, ast.Lambda | ast.Yield | ast.Await)
    if isinstance(node.func, ast.Name):
        return node.func.id in _PURE_BUILTINS
    root = node.func
    while isinstance(root, ast.Attribute):
        root = root.value
    module = getattr(_value(root, frame), "__name__", "") if isinstance(root, ast.Name) else ""
    is_method = getattr(node.func, "attr", "") in "all any dot item max mean min std sum".split()
    is_method = is_method and _is_host_data(_held_at(getattr(node.func, "value", node), frame))
    writes = any(keyword.arg == "out" for keyword in node.keywords)
    grows = getattr(node.func, "attr", "").endswith(("append", "concatenate", "insert", "stack"))
    return (module.partition(".")[0] in ("math", "numpy") or is_method) and not (writes or grows)


def _held_at(node: ast.AST, frame: FrameType) -> Any:
    return variables.value_in(frame, path) if (path := path_of(node)) else MISSING


def _is_host_data(value: Any) -> bool:
    """What the loop itself computes is missing, and is judged by the code that computes it."""
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return all(map(_is_host_data, itertools.islice(items, 1)))
    is_array = package_of(type(value).__module__) in ARRAY_PACKAGES
    return value is MISSING or is_array or isinstance(value, (*_NUMBERS, np.ndarray))


def _is_append(node: ast.expr, frame: FrameType) -> bool:
    method = node.func if isinstance(node, ast.Call) else None
    if not (isinstance(method, ast.Attribute) and method.attr == "append"):
        return False
    return type(_value(method.value, frame)) is list


def _value(node: ast.AST, frame: FrameType) -> Any:
    """Of a store into an array, the array."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        node = node.value
        while isinstance(node, ast.Subscript) and not path_of(node):
            node = node.value
    is_plain = not any(isinstance(part, ast.Call) for part in ast.walk(node))
    return variables.evaluate(frame, ast.unparse(node)) if is_plain else None


def _is_held(target: ast.AST, frame: FrameType) -> bool:
    """Whether what is stored there is of a type that can be marked."""
    value = _value(target, frame)
    if isinstance(target, ast.Subscript):
        return isinstance(value, np.ndarray)
    return isinstance(value, (*_NUMBERS, np.ndarray)) or isinstance(target, ast.Tuple)


def _are_alike(items: list[Any]) -> bool:
    if len(items) != ITERATIONS_RUN or not all(
        isinstance(i, (*_NUMBERS, np.ndarray)) for i in items
    ):
        return False
    return len(set(map(np.shape, items))) == 1


def _mark(target: ast.AST, frame: FrameType, origin: unknowns.Origin) -> None:
    if not isinstance(target, ast.Name | ast.Attribute | ast.Subscript):
        return
    value = _value(target, frame)
    if isinstance(value, ShapeOnlyNumpyArray):
        value.is_uniform = False
        return
    if isinstance(target, ast.Subscript):
        run_state.current.guesses.note_written(value, origin)  # For its other names.
        target = target.value
    place = (path := path_of(target)) and variables.place_of(frame, path)
    if place and place.get() is value:
        with contextlib.suppress(AttributeError, TypeError):  # It may be read-only.
            place.set(unknowns.marked(value, origin))
