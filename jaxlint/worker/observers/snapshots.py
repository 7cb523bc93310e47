"""Tell whether a value that traced code has read is still what it was."""

from __future__ import annotations

import collections
import contextlib
import gc
import weakref
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import jax
import numpy as np

from ...shared.record import StaleValue
from ..arrays.shape_only import ShapeOnlyArray
from ..arrays.shape_only_numpy import is_shape_only
from ..arrays.values import Recipe
from ..internals import staging

DEEPEST = 7
MOST_LEAVES = 512
LARGEST_COPY = 1 << 16
SCALARS = (bool, int, float, complex, str, bytes, np.generic, type(None))

# A recipe, and which of its results.
Origin = tuple[Recipe, int]


class _Array(NamedTuple):
    array: weakref.ref[Any]
    origin: Origin | None
    # Of a NumPy array that is too large to copy, some elements from all through it.
    sample: bytes


class _Closure(NamedTuple):
    """A function that was made for certain numbers, as an optimiser's is for its rate."""

    function: weakref.ref[Any]
    code: CodeType
    numbers: list[Any]


class Snapshot:
    """Enough of a value to tell later whether traced code would now be given another."""

    def __init__(self, value: Any) -> None:
        leaves, self._structure = _flatten(value)
        self._leaves = [_kept(leaf) for leaf in leaves]

    @property
    def has_data(self) -> bool:
        return any(kept is not None for kept in self._leaves)

    def narrow(self, captured: Collection[int]) -> bool:
        """Forget the arrays whose types alone were used. Returns whether any data is left."""
        for position, kept in enumerate(self._leaves):
            array = kept.array() if isinstance(kept, _Array) else None
            if isinstance(array, ShapeOnlyArray) and array.jaxlint_variable not in captured:
                self._leaves[position] = None
        return self.has_data

    def differs_from(self, value: Any) -> bool:
        leaves, structure = _flatten(value)
        # A container that has grown is more likely a cache than a setting.
        if structure is None or structure.num_nodes != self._structure.num_nodes:
            return False
        pairs = zip(self._leaves, leaves, strict=False)
        return any(_has_changed(kept, leaf) for kept, leaf in pairs if kept is not None)


def sort_of(value: Any) -> StaleValue:
    """Which tells how it could be passed to a jitted function."""
    leaves = _flatten(value)[0]
    if any(isinstance(leaf, jax.Array | np.ndarray) for leaf in leaves):
        return "arrays"
    if any(map(callable, leaves)):
        return "function"
    is_number = all(isinstance(v, int | float | np.number) and type(v) is not bool for v in leaves)
    return "number" if is_number else "setting"


def holds_tracer(value: Any) -> bool:
    latest = value[-1] if isinstance(value, list | collections.deque) and value else value
    return any(map(staging.is_tracer, _flatten(latest)[0]))


def _flatten(value: Any) -> tuple[list[Any], Any]:
    if not (type(value) in (dict, list, tuple) and len(value) > MOST_LEAVES):
        # It may run the project's own code, or meet keys that cannot be sorted.
        with contextlib.suppress(Exception):
            leaves, structure = jax.tree.flatten(value)
            if len(leaves) <= MOST_LEAVES:
                return leaves, structure
    return [], None


def _kept(leaf: Any) -> Any:
    if isinstance(leaf, SCALARS):
        return leaf
    if type(leaf) is np.ndarray and leaf.nbytes <= LARGEST_COPY and not is_shape_only(leaf):
        return leaf.tobytes()
    if type(leaf) is FunctionType and (numbers := list(_numbers_in(leaf))):
        return _Closure(weakref.ref(leaf), leaf.__code__, numbers)
    is_array = isinstance(leaf, jax.Array | np.ndarray) and not staging.is_tracer(leaf)
    return _Array(weakref.ref(leaf), _origin(leaf), _sample(leaf)) if is_array else None


def _sample(array: Any) -> bytes:
    if type(array) is not np.ndarray or is_shape_only(array):
        return b""
    # An odd step does not keep to the same few columns.
    return array.flat[:: array.nbytes // LARGEST_COPY | 1].tobytes()


def _numbers_in(value: Any, depth: int = DEEPEST) -> Iterator[Any]:
    if issubclass(type(value), int | float):
        yield value
    elif type(value) is FunctionType and depth:
        for contents in gc.get_referents(*(value.__closure__ or ())):
            yield from _numbers_in(contents, depth - 1)
    elif issubclass(type(value), tuple) and depth and len(value) <= MOST_LEAVES:
        for part in value:
            yield from _numbers_in(part, depth - 1)


def _origin(array: Any) -> Origin | None:
    return array.recipe if isinstance(array, ShapeOnlyArray) else None


def _has_changed(kept: Any, leaf: Any) -> bool:
    if isinstance(kept, _Closure):
        is_other = type(leaf) is FunctionType and leaf is not kept.function()
        is_remade = is_other and leaf.__code__ is kept.code
        return is_remade and repr(list(_numbers_in(leaf))) != repr(kept.numbers)
    now = _kept(leaf)
    if now is None:
        return False
    if isinstance(kept, _Array) and isinstance(now, _Array):
        if kept.array() is leaf:
            return kept.sample != now.sample
        return not _made_alike(kept.origin, now.origin)
    if isinstance(kept, tuple) or isinstance(now, tuple):
        return True
    return bool(kept != now) and repr(kept) != repr(now)  # NaN equals nothing.


def _made_alike(one: Origin | None, other: Origin | None) -> bool:
    """Whether two arrays come from the same operations on the same values, and so are equal."""
    pending, compared = [(one, other)], set[tuple[Recipe, Recipe]]()
    while pending:
        one, other = pending.pop()
        if one is None or other is None or one[1] != other[1]:
            return False
        first, second = one[0], other[0]
        if first is second or (first, second) in compared:
            continue
        compared.add((first, second))
        if not _is_same_operation(first, second):
            return False
        for a, b in zip(first.args, second.args, strict=True):
            if isinstance(a, ShapeOnlyArray) or isinstance(b, ShapeOnlyArray):
                pending.append((_origin(a), _origin(b)))
            elif not np.array_equal(a, b):
                return False
    return True


def _is_same_operation(first: Recipe, second: Recipe) -> bool:
    is_alike = first.primitive is second.primitive and len(first.args) == len(second.args)
    try:
        return is_alike and first.params == second.params
    except (TypeError, ValueError):  # They hold arrays, which `==` cannot compare.
        return False
