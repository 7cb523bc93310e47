"""Tell how many items an iterator has left, and move it on without making them."""

from __future__ import annotations

import collections
import copy
import inspect
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

FURTHEST_SEEN = 10_000
_RANGE = type(iter(range(0)))
_OF_SEQUENCES = (type(iter([0])), type(iter((0,))))


def remaining(iterator: Any) -> float | None:
    if type(iterator) is itertools.count:
        return math.inf
    if type(iterator) in (enumerate, zip):
        counts = [remaining(inner) for inner in _inner(iterator)]
        shortest = min((count for count in counts if count is not None), default=None)
        return None if shortest == math.inf and None in counts else shortest
    hint = operator.length_hint(iterator, -1)
    return None if hint < 0 else hint


def skipped(iterator: Any, count: int) -> Any:
    """An iterator from `count` items on. One that can only make its items stays where it is."""
    if type(iterator) is enumerate:
        inner, index = _state(iterator)[1]
        return enumerate(skipped(inner, count), index + count)
    if type(iterator) is zip:
        return zip(*(skipped(inner, count) for inner in _inner(iterator)), strict=False)
    if type(iterator) is _RANGE:
        _, (numbers,), index = _state(iterator)
        return iter(numbers[(index or 0) + count :])
    if type(iterator) is itertools.count:
        first, second = itertools.islice(iterator, 2)
        return itertools.count(first + (second - first) * count, second - first)
    if type(iterator) in _OF_SEQUENCES:
        collections.deque(itertools.islice(iterator, count), maxlen=0)
    return iterator


def is_in_sight(iterator: Any) -> bool:
    """Whether what its later items are can be told without taking them."""
    return type(iterator) in (_RANGE, itertools.count) or _upcoming(iterator) is not None


def generator_in(iterator: Any) -> Any:
    while type(iterator) is enumerate:
        (iterator,) = _inner(iterator)
    return iterator if inspect.isgenerator(iterator) else None


def items_alike(latest: Any, iterator: Any) -> int | None:
    """How many items come before the next that ends a run of like ones, if one is in sight."""
    ahead = _upcoming(iterator)
    if ahead is None:
        return None
    forms = map(_form, itertools.chain([latest], itertools.islice(ahead, FURTHEST_SEEN)))
    now = next(forms)
    count = next((count for count, form in enumerate(forms) if form != now), None)
    # Items that all differ have been seen to.
    return count or None


def _state(iterator: Any) -> Any:
    return iterator.__reduce__()


def _inner(iterator: Any) -> tuple[Any, ...]:
    arguments: tuple[Any, ...] = _state(iterator)[1]
    return arguments[:1] if type(iterator) is enumerate else arguments


def _upcoming(iterator: Any) -> Iterator[Any] | None:
    if type(iterator) is enumerate:
        items = _upcoming(*_inner(iterator))
        return None if items is None else enumerate(items)
    return copy.copy(iterator) if type(iterator) in _OF_SEQUENCES else None


def _form(item: Any, is_whole: bool = True) -> Any:
    """What decides the shapes that an iteration works with, and the code that it runs."""
    if type(item) in (dict, tuple):
        return [_form(part, False) for part in (item.values() if type(item) is dict else item)]
    if type(item) is list:
        return len(item), _form(item[0], False) if item else None
    if type(item) in (str, bool) or (is_whole and type(item) is int):
        return item
    return item.shape if isinstance(item, np.ndarray | jax.Array) else None
