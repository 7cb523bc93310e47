"""Search for the largest size that fits a budget, in as few runs as will do."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxlint.errors import JaxlintError
from jaxlint.memory.model import Fit

LARGEST_SIZE = 1 << 40
# How far one step may go beyond the sizes that have been tried.
LONGEST_LEAP = 1 << 10


def largest_that_fits(
    name: str,
    totals_at: Callable[[Sequence[int]], Sequence[int]],
    budget: int,
    start: int,
    step: int,
) -> Fit:
    """Among the multiples of `step`. The answer and the next multiple have both been measured."""
    totals: dict[int, int] = {}
    low, high = 0, None
    first = max(1, start // step)
    wanted = [first, 2 * first]
    while wanted:
        totals.update(zip(wanted, totals_at([n * step for n in wanted]), strict=True))
        width = high and high - low
        high = min((n for n, total in totals.items() if total > budget), default=None)
        low = max((n for n in totals if high is None or n < high), default=0)
        if high is None and low * step > LARGEST_SIZE:
            raise JaxlintError(f"the memory of the targets does not grow with `{name}`")
        is_slow = bool(width and high and 2 * (high - low) > width)
        guess = (low + high) // 2 if high and is_slow else _interpolate(totals, low, high, budget)
        wanted = [n for n in (guess, guess + 1) if low < n and (high is None or n < high)]
    assert high is not None
    return Fit(name, low * step or None, totals.get(low), high * step, totals[high])


def _interpolate(totals: dict[int, int], low: int, high: int | None, budget: int) -> int:
    """Where a line through two measured sizes meets the budget, kept within what is still open."""
    a, b = (low, high) if low and high else (min(totals), max(totals))
    slope = (totals[b] - totals[a]) / (b - a)
    ceiling = high - 1 if high else low * LONGEST_LEAP
    guess = int(a + (budget - totals[a]) / slope) if slope > 0 else ceiling
    return min(max(guess, low if high else low + 1), ceiling)
