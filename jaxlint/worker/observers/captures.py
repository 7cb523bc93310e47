"""Find the variables through which a traced function gets at large arrays."""

from __future__ import annotations

import functools
import gc
from collections.abc import Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from ..arrays.shape_only import ShapeOnlyArray
from .snapshots import SCALARS

DEEPEST = 8
MOST_OBJECTS = 20_000
FEWEST_BYTES = 1 << 16
# A function's own reads are seen when it runs.
_OPAQUE = (*SCALARS, type, FrameType, FunctionType, ModuleType, jax.core.Tracer)


def arrays_in(value: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The variables of its JAX arrays and the sizes of its NumPy arrays, unless all are small."""
    arrays = list(_arrays_in(value))
    if sum(array.nbytes for array in arrays) < FEWEST_BYTES:
        return (), ()
    variables = [a.jaxlint_variable for a in arrays if isinstance(a, ShapeOnlyArray)]
    return tuple(variables), tuple([a.size for a in arrays if isinstance(a, np.ndarray)])


def _arrays_in(value: Any) -> Iterator[Any]:
    level, seen = [value], set[int]()
    for _ in range(DEEPEST):
        fresh = [v for v in level if id(v) not in seen and not issubclass(type(v), _OPAQUE)]
        seen.update(map(id, fresh))
        if not fresh or len(seen) > MOST_OBJECTS:
            return
        level = []
        for part in fresh:
            if issubclass(type(part), np.ndarray | ShapeOnlyArray):
                yield part
            elif len(level) < MOST_OBJECTS and not _is_jaxs(part):
                level += gc.get_referents(part)[:MOST_OBJECTS]


def _is_jaxs(value: Any) -> bool:
    """Its functions lead to its caches."""
    package = str(type(value).__module__).partition(".")[0]
    return package in ("jax", "jaxlib") and not issubclass(type(value), functools.partial)
