"""Choose the next iteration to run, in a loop whose latest iterations show nothing new."""

from __future__ import annotations

import ast
import collections
import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...shared.record import Frame
from .conditions import Condition
from .forecast import OPAQUE, Sample, Trend, Use, first_iteration, last_change

# A test is visited again for as long as that compiles something, up to this many times.
MOST_VISITS = 8
MOST_ATTEMPTS = 4
_UNFORESEEABLE = (ArithmeticError, LookupError, TypeError, ValueError)


@dataclass
class Coverage:
    """What is known of one use of a condition, from all runs of its loop."""

    outcomes: set[Hashable] = field(default_factory=set)
    visits: int = 0


@dataclass
class Visit:
    iteration: int
    use: Use
    # The values that tests are to have there, should the state left by a jump give others.
    values: dict[Use, tuple[Hashable, Any]]
    # Whether there is code that only this visit would run.
    is_needed: bool
    is_sure: bool


class Visits:
    """Those of one run of one loop."""

    def __init__(self, coverage: collections.defaultdict[Use, Coverage], loop: Frame) -> None:
        self._coverage, self._loop = coverage, loop
        self.trends: dict[Use, Trend] = {}
        self._passed: dict[Use, Hashable] = {}
        self._attempts = collections.Counter[Use]()
        self._dormant: dict[Use, tuple[Any, ...]] = {}

    def start_iteration(self) -> None:
        self._passed = {}

    def add(self, use: Use, sample: Sample) -> None:
        if use in self._passed:
            return
        places = (*use.callers, (use.condition.path, use.condition.node.lineno))
        sample.guards = {
            other: outcome
            for other, outcome in self._passed.items()
            if (branch := other.condition.branch)
            and use.items[: len(other.items)] == other.items
            and use.callers[: len(other.callers)] == other.callers
            and branch.governs(*places[len(other.callers)])
        }
        self._passed[use] = sample.outcome
        self.trends.setdefault(use, Trend(use.condition)).add(sample)

    def upcoming(self, start: int, stop: float) -> list[Visit]:
        """Earliest first. Of those at one iteration, the one that may end the loop is last."""
        visits = []
        for use, trend in self.trends.items():
            try:
                visit = self._visit(use, trend, start, stop)
            except _UNFORESEEABLE:
                visit = None  # Its operands are not the numbers that they seemed.
            visits += [visit] if visit else []
        return sorted(visits, key=lambda visit: (visit.iteration, not visit.is_needed))

    def refresher(self, start: int, stop: int) -> int | None:
        """The iteration to run first, for the one at `stop` to find the state that it would.

        That is the last at which a test such as `if step % 100 == 0` sets some.
        """
        found = []
        for use, trend in self.trends.items():
            branch, latest = use.condition.branch, trend.latest
            is_foreseen = not (trend.is_open or trend.needs_samples or trend.is_fixed)
            if branch and use.condition.is_periodic and is_foreseen and branch.sets_state:
                with contextlib.suppress(*_UNFORESEEABLE):
                    found += [] if latest.sweep else [last_change(trend, start + 1, stop)]
        return min(filter(None, found), default=None)

    def may_attempt(self, visit: Visit) -> bool:
        return self._attempts[visit.use] < MOST_ATTEMPTS + MOST_VISITS * (not visit.is_needed)

    def note_attempt(self, visit: Visit) -> None:
        self._attempts[visit.use] += 1

    def give_up(self, use: Use) -> None:
        self._attempts[use] = 1 << 30

    def is_steady(self, path: str, line: int, start: int, stop: float) -> bool:
        """Whether the tests of the branch at a line keep their outcomes over some iterations."""
        trends = [
            trend
            for use, trend in self.trends.items()
            if (branch := use.condition.branch)
            and (branch.path, getattr(branch.node, "lineno", 0)) == (path, line)
        ]
        try:
            return bool(trends) and not any(_may_change(trend, start, stop) for trend in trends)
        except _UNFORESEEABLE:
            return False

    @property
    def may_end_at_any_time(self) -> bool:
        trends = self.trends.items()
        return any(t.is_open and self._may_end_the_loop(use.condition) for use, t in trends)

    def handed_up(self, iterations: int) -> Iterator[tuple[Use, Sample]]:
        for use, trend in self.trends.items():
            if self._attempts[use] <= MOST_ATTEMPTS:
                try:
                    yield use, trend.over_all(iterations)
                except _UNFORESEEABLE:
                    continue

    def _may_end_the_loop(self, condition: Condition) -> bool:
        """The iteration at which it does is the loop's length."""
        branch = condition.branch
        if branch is None or branch.path != self._loop.path:
            return False
        is_while = isinstance(branch.node, ast.While)
        loop: Any = branch.node if is_while else branch.loop
        leaves = any(arm.jump in (ast.Break, ast.Return) for arm in branch.arms.values())
        return bool(
            loop and loop.lineno <= self._loop.line < max(loop.lineno + 1, loop.body[0].lineno)
        ) and (is_while or leaves)

    def _visit(self, use: Use, trend: Trend, start: int, stop: float) -> Visit | None:
        condition, coverage, latest = use.condition, self._coverage[use], trend.latest
        is_needed = _is_needed(condition, coverage.outcomes, trend.is_open)
        is_needed |= not trend.is_open and self._may_end_the_loop(condition)
        is_due = condition.is_periodic and coverage.visits < MOST_VISITS and not trend.is_open
        if not (is_needed or (is_due and _has_effect(condition))) or self._attempts[use] >= 1 << 30:
            return None
        if (trend.is_fixed and not latest.sweep) or OPAQUE in (latest.operands or ()):
            return None
        guards = {g: outcome for g, outcome in latest.guards.items() if not self.trends[g].is_fixed}
        fixed = latest.guards.keys() - guards.keys()
        if any(self.trends[guard].latest.outcome != latest.guards[guard] for guard in fixed):
            return None
        wanted: list[tuple[Trend, Hashable, bool]] = [
            (self.trends[guard], outcome, True)
            for guard, outcome in guards.items()
            if not (self.trends[guard].is_open or self.trends[guard].needs_samples)
        ]
        is_foreseen = not (trend.is_open or trend.needs_samples)
        if is_foreseen:
            wanted.append((trend, latest.outcome, False))
            course = tuple(map(repr, trend.operands_at(start + (1 << 20) - start % (1 << 20))))
            if self._dormant.get(use) == course:
                return None
        iteration = first_iteration(wanted, start, stop)
        if iteration is None:
            if is_foreseen:
                self._dormant[use] = course
            return None
        if not is_needed and is_foreseen and iteration == start and not guards:
            return None  # It changes so often that it has been seen to.
        values: dict[Use, tuple[Hashable, Any]] = {g: (way, way) for g, way in guards.items()}
        if is_foreseen and not latest.sweep:
            operands = trend.operands_at(iteration)
            values[use] = (condition.outcome(*operands), condition.value(*operands))
        elif trend.is_open:
            values[use] = (not latest.outcome, not latest.outcome)
        return Visit(iteration, use, values, is_needed, is_sure=is_foreseen)


def _is_needed(condition: Condition, seen: set[Hashable], is_open: bool) -> bool:
    if condition.cases is not None:
        return not is_open and not seen.issuperset(condition.cases)
    if condition.is_quotient or len(seen) > 1:
        return False
    arm = condition.arm_after(True not in seen)
    if arm is None:
        return True
    if isinstance(getattr(condition.branch, "node", None), ast.While):
        return False
    return arm.computes if is_open else arm.has_effect and arm.jump is not ast.Raise


def _has_effect(condition: Condition) -> bool:
    arms = condition.branch.arms.values() if condition.branch else None
    return arms is None or any(arm.has_effect and not arm.has_the_rest for arm in arms)


def _may_change(trend: Trend, start: int, stop: float) -> bool:
    if trend.is_open or trend.needs_samples:
        return True
    wanted = [(trend, trend.latest.outcome, False)]
    return not trend.is_fixed and first_iteration(wanted, start, stop) is not None
