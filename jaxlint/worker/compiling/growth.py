"""How the bytes that one operation's results take have risen over the iterations of a loop."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Trend:
    """A rise of `step` bytes in each `period` iterations."""

    step: float
    period: float
    longest_period: int
    # Whether each rise was just like the others.
    is_even: bool


@dataclass
class Growth:
    peak: int
    # Each iteration, other than the first, that ended on a new peak, and that peak.
    rises: list[tuple[int, int]] = field(default_factory=list)

    def note(self, iteration: int, nbytes: int) -> None:
        if nbytes > self.peak:
            self.peak = nbytes
            self.rises.append((iteration, nbytes))

    def trend(self) -> Trend | None:
        """From the later half of the rises, since a loop's first iterations are unlike the rest."""
        later = self.rises[(len(self.rises) - 1) // 2 :]
        changes = [(j - i, b - a) for (i, a), (j, b) in itertools.pairwise(later)]
        if not changes:
            return None
        periods, steps = zip(*changes, strict=True)
        count = len(changes)
        return Trend(sum(steps) / count, sum(periods) / count, max(periods), len(set(changes)) == 1)

    def is_overdue(self, iteration: int, trend: Trend) -> bool:
        """Whether it has stopped, as it does when a window is full or a list has been cleared."""
        return iteration - self.rises[-1][0] > 2 * trend.longest_period

    def periods_until(self, iteration: int, trend: Trend, now: int) -> int:
        latest = self.rises[-1][0] if self.rises else now
        return int((iteration - latest) / trend.period)

    def advance(self, iterations: int, nbytes: int) -> None:
        """Take the rises of skipped iterations as seen, and leave the trend as it is."""
        self.peak += nbytes
        self.rises = [(i + iterations, peak + nbytes) for i, peak in self.rises]
