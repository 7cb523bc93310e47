"""Search for the largest size that fits a budget, in as few runs as will do."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from jaxlint.errors import JaxlintError
from jaxlint.memory.model import Fit
from jaxlint.shared.record import Job

LARGEST_SIZE = 1 << 40
# How far one step may go beyond the sizes that have been tried.
LONGEST_LEAP = 1 << 10
# A script has limits of its own, such as the length of its data.
LONGEST_LEAP_OF_A_SCRIPT = 16
MOST_MISSES = 2


def takes_size(job: Job, name: str) -> bool:
    """Whether the script is given it on its command line."""
    return any(f"{{{name}}}" in word for word in job.arguments)


def at_sizes(job: Job, sizes: Mapping[str, int]) -> Job:
    """Other braces are the script's own, as in JSON or a format string."""
    arguments = job.arguments
    for name, size in sizes.items():
        arguments = tuple(word.replace(f"{{{name}}}", str(size)) for word in arguments)
    return replace(job, sizes=dict(sizes), arguments=arguments)


def largest_that_fits(
    name: str,
    totals_at: Callable[[Sequence[int]], Sequence[int]],
    budget: int,
    start: int,
    step: int,
    leap: int = LONGEST_LEAP,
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
            hint = "is it used, and not hidden by a variable of that name?"
            raise JaxlintError(f"the memory does not grow with `{name}`: {hint}")
        # Halving makes sure of an end, where the memory follows no curve.
        if width and high and 2 * (high - low) > width:
            misses += 1
        is_slow = misses > MOST_MISSES
        guess = _interpolate(totals, low, high, budget, leap)
        guess = (low + high) // 2 if high and is_slow else guess
        wanted = [n for n in (guess, guess + 1) if low < n and (high is None or n < high)]
    assert high is not None
    return Fit(name, low * step or None, totals.get(low), high * step, totals[high])


def _interpolate(totals: dict[int, int], low: int, high: int | None, budget: int, leap: int) -> int:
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

    still_open = range(low + 1, high or low * leap)
    fitting = bisect.bisect_right(still_open, budget, key=predicted)
    return low + fitting
