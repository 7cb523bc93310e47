"""Foresee the iteration of a loop at which a test goes another way, without running up to it.

Each iteration that runs gives a sample of each test's operands. Those of `step % 100 == 0` or
`len(buffer) > 1000` move by a fixed amount, so the test can be worked out for later iterations.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .conditions import Condition

# Iterations that are each worked out, as arrays and one by one. Later ones are only sampled.
MOST_FORESEEN, MOST_FORESEEN_SINGLY = 1 << 21, 1 << 16
FURTHEST = 1 << 40
_NUMBERS = (int, float, np.integer, np.floating)
_COMPARABLE = (str, bytes, type(None), list, tuple, set, frozenset, range)
# What is kept in place of any other operand, which may be a large array.
OPAQUE = object()


class Use(NamedTuple):
    """A condition, as reached by one chain of calls and at one item of each short list."""

    condition: Condition
    # The file and line of each call between the loop and the test.
    callers: tuple[tuple[str, int], ...]
    items: tuple[int, ...]


@dataclass
class Sample:
    iteration: int
    # None if the outcome does not follow from them.
    operands: Sequence[Any] | None
    outcome: Hashable
    # The tests that this iteration passed in order to reach it, with their outcomes.
    guards: dict[Use, Hashable] = field(default_factory=dict)
    # If it is in an inner loop, how far each operand moves at each iteration of that.
    sweep: Sequence[Any] | None = None
    # Whether operands that have stood still say nothing of later ones, as a generator's items do.
    may_change: bool = False


class Trend:
    """How the operands of one use of a condition move from iteration to iteration."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self.samples = deque[Sample](maxlen=3)
        # Whether its operands stand still and then move, as `step // 100` does.
        self._is_stepwise = False

    def add(self, sample: Sample) -> None:
        was_fixed = self.is_fixed
        self.samples.append(sample)
        self._is_stepwise |= sample.may_change if self.is_fixed else was_fixed

    @property
    def latest(self) -> Sample:
        return self.samples[-1]

    @property
    def is_fixed(self) -> bool:
        slopes = None if self._is_stepwise else self._slopes()
        return bool(slopes) and not any(itertools.chain(*slopes or ()))

    @property
    def is_open(self) -> bool:
        """Whether it may go either way, for all that the samples say."""
        slopes = self._slopes()
        if slopes is None or self._is_stepwise:
            return True
        pairs = zip(*slopes, strict=True) if len(slopes) > 1 else ()
        return not all(math.isclose(a, b, rel_tol=1e-6) for a, b in pairs)

    @property
    def needs_samples(self) -> bool:
        return len(self.samples) < 3 and not (self.is_fixed or self.is_open)

    def operands_at(self, iterations: Any) -> list[Any]:
        latest, before = self.latest, self.samples[max(-2, -len(self.samples))]
        assert latest.operands is not None and before.operands is not None
        ahead, apart = iterations - latest.iteration, latest.iteration - before.iteration
        found = []
        for now, then in zip(latest.operands, before.operands, strict=True):
            if not _have_moved(now, then):
                found.append(now)
            elif isinstance(now, float) or isinstance(then, float):
                found.append(now + (now - then) * ahead / apart)
            else:
                found.append(now + (now - then) * ahead // apart)
        return found

    def outcomes_at(self, iterations: Any) -> Any:
        """A row for each iteration, and a column for each of an inner loop's."""
        operands = self.operands_at(iterations[:, None])
        if sweep := self.latest.sweep:
            operands = [x + by if np.any(by) else x for x, by in zip(operands, sweep, strict=True)]
        shape = (len(iterations), self.width)
        with np.errstate(all="ignore"):
            try:
                return np.broadcast_to(self._condition.outcome(*operands), shape)
            except (TypeError, ValueError):  # `in` and chained comparisons take no arrays.
                columns = [
                    np.broadcast_to(x, shape).flat[:MOST_FORESEEN_SINGLY].tolist()
                    if isinstance(x, np.ndarray)
                    else itertools.repeat(x, min(math.prod(shape), MOST_FORESEEN_SINGLY))
                    for x in operands
                ]
                outcomes = list(map(self._condition.outcome, *columns))
                rest = [self.latest.outcome] * (math.prod(shape) - len(outcomes))
                return np.array(outcomes + rest).reshape(shape)

    @property
    def width(self) -> int:
        return max(map(np.size, self.latest.sweep or [0]))

    def landmarks(self) -> Iterator[int]:
        """The iterations about which a moving operand passes one of the other numbers."""
        operands, slopes = self.latest.operands or (), (self._slopes() or [[]])[-1]
        listed = (
            x
            for part in operands
            if isinstance(part, _COMPARABLE[3:])
            for x in itertools.islice(part, 64)
        )
        numbers = [
            x for x in (*operands, *self._condition.parts(*operands), *listed) if _is_number(x)
        ]
        for (now, slope), number in itertools.product(zip(operands, slopes, strict=False), numbers):
            if slope and math.isfinite(distance := (number - now) / slope):
                centre = self.latest.iteration + int(min(max(distance, 0), FURTHEST))
                yield from range(centre - 2, centre + 3)

    def over_all(self, iterations: int) -> Sample:
        """The sample that an outer loop takes for a whole run of this one."""
        latest = self.latest
        if self.is_open or len(self.samples) < 2 or self.is_fixed:
            operands = None if self.is_open else latest.operands
            return Sample(0, operands, latest.outcome, sweep=latest.sweep if operands else None)
        count = min(iterations, max(2, MOST_FORESEEN_SINGLY // self.width))
        steps = np.unique(np.append(np.arange(count), iterations - 1))[:, None]
        first, inner = self.operands_at(0), latest.sweep or itertools.repeat(0)
        sweep = [
            np.broadcast_to(x - start + by, (len(steps), self.width)).ravel()
            if _is_number(start)
            else 0
            for x, start, by in zip(self.operands_at(steps), first, inner, strict=False)
        ]
        return Sample(0, first, latest.outcome, sweep=sweep)

    def _slopes(self) -> list[list[float]] | None:
        if any(sample.operands is None for sample in self.samples):
            return None
        slopes = []
        for a, b in itertools.pairwise(self.samples):
            assert a.operands is not None and b.operands is not None
            if len(a.operands) != len(b.operands):
                return None
            pairs = zip(b.operands, a.operands, strict=True)
            apart = b.iteration - a.iteration
            slopes.append([(x - y) / apart if _have_moved(x, y) else 0.0 for x, y in pairs])
        return slopes


def kept(operand: Any) -> Any:
    if isinstance(operand, np.generic):
        operand = operand.item()
    return operand if type(operand) in (bool, int, float, *_COMPARABLE) else OPAQUE


def first_iteration(
    wanted: Sequence[tuple[Trend, Hashable, bool]], start: int, stop: float
) -> int | None:
    """The first at which each trend has a given outcome or, if its flag is false, another."""
    if not wanted or start >= stop:
        return start if start < stop else None
    end = int(min(stop, FURTHEST))
    dense = min(end, start + MOST_FORESEEN // max(trend.width for trend, _, _ in wanted))
    far = [
        *np.geomspace(dense, end, 256).astype(int) - 1,
        *(i for t, _, _ in wanted for i in t.landmarks()),
    ]
    near = min(dense, start + 2048)
    for iterations in (np.arange(start, near), np.arange(near, dense), np.unique(far)):
        iterations = iterations[(start <= iterations) & (iterations < end)]
        for trend, outcome, is_equal in wanted:
            if len(iterations):
                is_met = ((trend.outcomes_at(iterations) == outcome) == is_equal).any(axis=1)
                iterations = iterations[is_met]
        if len(iterations):
            return int(iterations[0])
    return None


def last_change(trend: Trend, start: int, stop: int) -> int | None:
    """The last iteration at which a trend's outcome is not that of its latest sample."""
    for most in (2048, MOST_FORESEEN // trend.width):
        iterations = np.arange(max(start, stop - most), stop)
        differs = (trend.outcomes_at(iterations) != trend.latest.outcome).any(axis=1)
        if differs.any():
            return int(iterations[differs][-1])
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS)


def _have_moved(now: Any, then: Any) -> bool:
    return _is_number(now) and _is_number(then) and bool(now != then)
