"""Look through a data set, to learn whether its elements differ in size and which are largest."""

from __future__ import annotations

import contextlib
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...shared.record import Understated
from .. import run_state
from ..project import position
from .stubs import Stub

# All the lengths within an element: of its arrays' axes, its lists and its texts.
Sizes = tuple[int, ...]

# An ordinary run looks at this many elements. One that measures memory goes on for a time.
FEWEST_SEEN = 8
SECONDS_WHILE_ALIKE, SECONDS_TO_SEE_ALL, SECONDS_WHILE_RAGGED = 0.5, 4.0, 8.0
MOST_EVENTS = 2000
MOST_LARGEST = 3
DEEPEST = 6

_is_thorough = False


@contextlib.contextmanager
def thorough() -> Iterator[None]:
    global _is_thorough
    _is_thorough = True
    try:
        yield
    finally:
        _is_thorough = False


def is_thorough() -> bool:
    return _is_thorough


@dataclass(frozen=True)
class Survey:
    # By position, starting with the first element's.
    sizes: dict[int, Sizes]
    # Whether the largest element is sure to be among these.
    is_whole: bool
    # The position that may hold a smaller batch.
    last: int | None = None

    @cached_property
    def is_ragged(self) -> bool:
        first = self.sizes[0]
        return any(
            sizes != first and (at != self.last or any(map(int.__gt__, sizes, first)))
            for at, sizes in self.sizes.items()
        )

    @cached_property
    def largest(self) -> list[int]:
        """The position of the largest in all, and of the longest along each axis."""
        positions = list(self.sizes)
        axes = itertools.zip_longest(*self.sizes.values(), fillvalue=0)
        measures = (list(map(sum, self.sizes.values())), *axes)
        found = (positions[m.index(max(m))] for m in measures if max(m) > min(m))
        return list(dict.fromkeys(found))[:MOST_LARGEST]

    def admit_gaps(self) -> None:
        if self.is_ragged and not self.is_whole:
            admit_gaps()


def admit_gaps() -> None:
    recorder = run_state.current.recorder
    reason = "these data differ in size, and there are too many to find the largest"
    for frame in recorder.project.frames(sys._getframe(1))[:1]:
        recorder.observations.append(Understated(len(recorder.events), position(frame), reason))


def survey(get: Callable[[int], Any], count: int) -> Survey:
    sizes, distinct = {0: sizes_of(get(0))}, set[Sizes]()
    for at in _while_allowed(spread(count), count, distinct):
        # A real run may be meant to fail there, or have a file that this one lacks.
        with contextlib.suppress(Exception):
            sizes[at] = sizes[0] if at == 0 else sizes_of(get(at))
            distinct.add(sizes[at])
    return Survey(sizes, len(sizes) >= count, count - 1)


@dataclass(frozen=True)
class Sample:
    """What was taken from a stream."""

    # One of each of a few sizes: the first, then the largest.
    elements: list[Any]
    survey: Survey
    last: Any


def sample(stream: Iterator[Any], fewest: int = FEWEST_SEEN) -> Sample:
    sizes: dict[int, Sizes] = {}
    distinct: set[Sizes] = set()
    kept: dict[int, Any] = {}
    longest: dict[int, tuple[int, int, Any]] = {}
    last, is_whole = None, False
    for at in _while_allowed(itertools.count(), math.inf, distinct, fewest):
        try:
            last = next(stream)
        except StopIteration:
            is_whole = True
            break
        sizes[at] = sizes_of(last)
        if sizes[at] not in distinct:
            distinct.add(sizes[at])
            if len(kept) < FEWEST_SEEN:
                kept[at] = last
            for axis, size in enumerate((sum(sizes[at]), *sizes[at])):
                if axis not in longest or size > longest[axis][0]:
                    longest[axis] = (size, at, last)
    found = Survey(sizes, is_whole, len(sizes) - 1 if is_whole else None)
    if not sizes or not found.is_ragged:
        return Sample(list(kept.values())[:1], found, last)
    ordered = {0: kept[0]} | {at: element for _, at, element in longest.values()} | kept
    return Sample(list(ordered.values()), found, last)


def spread(count: int) -> Iterator[int]:
    """Each position once: the first, the last, and the rest so that any few cover the range."""
    yield from range(min(count, 1))
    inner = count - 1
    steps = itertools.count(max(1, int(inner * 0.618)))
    if inner > 0:
        step = next(step for step in steps if math.gcd(step, inner) == 1)
        yield inner
        yield from (n * step % inner for n in range(1, inner))


def _while_allowed(
    positions: Iterable[int], count: float, distinct: set[Sizes], fewest: int = FEWEST_SEEN
) -> Iterator[int]:
    events = run_state.current.recorder.events
    start, first_event = time.monotonic(), len(events)
    for seen, at in enumerate(positions):
        if seen >= fewest:
            spent = time.monotonic() - start
            seconds = SECONDS_WHILE_RAGGED if len(distinct) > 2 else SECONDS_WHILE_ALIKE
            has_time = spent < seconds or spent * count < SECONDS_TO_SEE_ALL * seen
            if not (_is_thorough and has_time) or len(events) > first_event + MOST_EVENTS:
                return
        yield at


def sizes_of(element: Any, depth: int = DEEPEST) -> Sizes:
    if isinstance(element, str | bytes):
        return (len(element),)
    if depth == 0 or isinstance(element, int | float | Stub | None):
        return ()
    if isinstance(shape := getattr(element, "shape", None), tuple):
        if not shape and getattr(getattr(element, "dtype", None), "kind", "") in ("O", "S", "U"):
            return sizes_of(getattr(element, "array", element).item(), depth - 1)
        return tuple(map(int, shape))
    if isinstance(element, list):
        return (len(element), *_longest_and_total(element, depth - 1))
    if not isinstance(element, tuple):
        fields = element if isinstance(element, Mapping) else getattr(element, "__dict__", {})
        element = fields.values()
    return tuple(size for part in element for size in sizes_of(part, depth - 1))


def _longest_and_total(items: Sequence[Any], depth: int) -> Sizes:
    if not items or all(isinstance(item, int | float) for item in (items[0], items[-1])):
        return ()
    sizes = {key: sizes_of(item, depth) for key, item in {id(i): i for i in items}.items()}
    axes = list(itertools.zip_longest(*(sizes[id(item)] for item in items), fillvalue=0))
    return (*map(max, axes), *map(sum, axes))
