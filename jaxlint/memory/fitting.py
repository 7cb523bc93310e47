"""Search for the largest size that fits a budget, in as few runs as will do."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from jaxlint.errors import JaxlintError
from jaxlint.memory.model import Fit

LARGEST_SIZE = 1 << 40
# How far one step may go beyond the sizes that have been tried.
LONGEST_LEAP = 1 << 10
MOST_MISSES = 2


def largest_that_fits(
    name: str,
    totals_at: Callable[[Sequence[int]], Sequence[int]],
    budget: int,
    start: int,
    step: int,
) -> Fit:
    """Among the multiples of `step`. The answer and the next multiple have both been measured."""
    totals: dict[int, int] = {}
    low, high, misses = 0, None, 0
    first = max(1, start // step)
    wanted = [first, 2 * first]
    while wanted:
        totals.update(zip(wanted, totals_at([n * step for n in wanted]), strict=True))
        width = high and high - low
        high = min((n for n, total in totals.items() if total > budget), default=None)
        low = max((n for n in totals if high is None or n < high), default=0)
        if high is None and low * step > LARGEST_SIZE:
            hint = "a variable of that name in the module would hide the size"
            raise JaxlintError(f"the memory of the targets does not grow with `{name}`; {hint}")
        # Halving makes sure of an end, where the memory follows no curve.
        misses += bool(width and high and 2 * (high - low) > width)
        is_slow = misses > MOST_MISSES
        guess = (low + high) // 2 if high and is_slow else _interpolate(totals, low, high, budget)
        wanted = [n for n in (guess, guess + 1) if low < n and (high is None or n < high)]
    assert high is not None
    return Fit(name, low * step or None, totals.get(low), high * step, totals[high])


def _interpolate(totals: dict[int, int], low: int, high: int | None, budget: int) -> int:
    """Where a parabola through measured sizes meets the budget, among those still open.

    Memory is mostly linear in a size, or quadratic, as attention's is in the length.
    """
    sizes = sorted(totals)
    known = {sizes[0], sizes[-1], max(low, sizes[0]), high or sizes[-1]}
    if len(known) < 3:
        known.add(sizes[len(sizes) // 2])
    points = sorted(known)[-3:]

    def predicted(n: int) -> int:
        weights = (math.prod(Fraction(n - b, a - b) for b in points if b != a) for a in points)
        return math.ceil(sum(totals[a] * w for a, w in zip(points, weights, strict=True)))

    still_open = range(low + 1, high or low * LONGEST_LEAP)
    fitting = bisect.bisect_right(still_open, budget, key=predicted)
    return low + fitting
