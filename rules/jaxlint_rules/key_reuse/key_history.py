"""Where a PRNG key stems from, and what has consumed it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from jaxlint.rule import Moment, Op


class Known:
    """Two arrays with one of these hold the same values."""

    def __init__(self, root: Known | None = None, branch: Branch | None = None) -> None:
        # The key that it stems from, and for that key, how often it was made from the same seed.
        self.root, self.seedings = root, 0
        self.branch = branch
        # The array of keys that this is some of.
        self.whole: Known | None = None
        self.number: float | None = None
        self.uses: list[Use] = []
        self.uses_of_parts: list[Use] = []
        self._derived: dict[Hashable, Known] = {}

    def folded(self, data: Hashable) -> Known:
        if data not in self._derived:
            branch = self.branch and self.branch._replace(folds=(*self.branch.folds, data))
            self._derived[data] = Known(self.root, branch)
        return self._derived[data]

    def rows(self, axis: int, start: Hashable, size: int) -> Known:
        rows, branch = (axis, start, size), self.branch
        if rows not in self._derived:
            if branch and branch.rows is None:
                branch = branch._replace(rows=rows)
            self._derived[rows] = Known(self.root, branch)
            self._derived[rows].whole = self
        return self._derived[rows]


class Branch(NamedTuple):
    """The latest split that a key stems from, which of its keys, and what was folded in since."""

    split: Use
    before: Branch | None
    # None stands for all of them.
    rows: Hashable = None
    folds: tuple[Hashable, ...] = ()


class Use(NamedTuple):
    op: Op
    moment: Moment
    draws: bool
    # How many uses there were before it under the same stack.
    ordinal: int
    # The loops and `cond`s around it: which run of which equation, and the iteration or branch.
    path: tuple[tuple[int, Op, int], ...]
    # For a split, the rows that lead to a draw, by all that is folded in on the way.
    rows_drawn: dict[tuple[Hashable, ...], set[Hashable]]
    # For a split, the draws that it leads to, by what is folded in and the row after each split.
    descendants: dict[tuple[Hashable, ...], dict[tuple[Hashable, ...], Use]]


def fork_between(first: Use, second: Use) -> Op | None:
    """The loop or the `cond` in whose iterations or branches two uses part."""
    for (run, op, iteration), (other_run, _, other_iteration) in zip(
        first.path, second.path, strict=False
    ):
        if run != other_run:
            break
        if iteration != other_iteration:
            return op
    return None


def are_exclusive(first: Use, second: Use) -> bool:
    """Whether at most one of the two runs."""
    fork = fork_between(first, second)
    if fork is not None:
        return fork.primitive == "cond"
    # Each of two `cond`s may take its branch only when the other does not.
    ours, theirs = (
        {run for run, op, _ in u.path if op.primitive == "cond"} for u in (first, second)
    )
    return first.moment.event == second.moment.event and bool(ours - theirs and theirs - ours)
