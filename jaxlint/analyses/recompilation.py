"""Calls that are compiled again and again."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxlint.analyses.runs import Runs
from jaxlint.record import Compilation, Equation, LoopCut, Record

# With fewer, a value that cycles cannot be told from one that never repeats.
FEWEST_TO_EXTRAPOLATE = 4
# Sizes this far apart are too unlike to be padded to one.
CHANGE_OF_SCALE = 1.5


class Recompiled(NamedTuple):
    """The calls of one function from one stack."""

    # The first of the compilations that have the commonest cause.
    typical: Compilation
    seen: int
    # These count the turns that the dry run skipped. `calls` has those from other stacks too.
    expected: int
    calls: int
    # The calls that the dry run made.
    calls_seen: int
    # Whether the dry run skipped some of the calls, and whether it knows how many.
    was_cut: bool
    is_open_ended: bool
    # Whether the compilations are part of one computation, each going on from the call before.
    is_continuous: bool
    # Whether the first program runs again after the last is compiled, as one of a table does.
    goes_back: bool
    # Whether each is for arrays much larger than the one before, or each for much smaller ones.
    changes_scale: bool


def recompiled_calls(record: Record) -> Iterator[Recompiled]:
    events = record.events.equations

    def key(event: int) -> tuple[int, str]:
        return events[event].site, record.bodies[events[event].bodies[-1]].name

    groups: defaultdict[tuple[int, str], list[Compilation]] = defaultdict(list)
    for compilation in record.observed(Compilation):
        groups[key(compilation.event)].append(compilation)
    repeated = [group for group in groups.values() if any(c.cause != "first" for c in group)]
    if not repeated:
        return
    runs, calls = Runs(record), Counter[tuple[int, ...]]()
    cut_short, calls_seen = set(), Counter[tuple[int, str]]()
    latest_run: dict[tuple[int, ...], int] = {}
    for position, event in enumerate(events):
        if event.bodies:
            latest_run[event.bodies] = position
            calls[event.bodies] += runs.of_events[position]
            calls_seen[key(position)] += 1
            if runs.of_events[position] > 1:
                cut_short.add(key(position))
    visits = [cut.event for cut in record.observed(LoopCut) if cut.resumes]
    for group in repeated:
        again = [compilation for compilation in group if compilation.cause != "first"]
        ((cause, _),) = Counter(c.cause for c in reversed(again)).most_common(1)
        extrapolated = again if len(group) >= FEWEST_TO_EXTRAPOLATE else []
        cuts = [cut for c in extrapolated for cut in runs.cuts_around_event(c.event)]
        is_periodic = any(group[0].event < visit <= group[-1].event for visit in visits)
        yield Recompiled(
            typical=next(c for c in again if c.cause == cause),
            seen=len(group),
            expected=len(group) + sum(runs.of_events[c.event] - 1 for c in extrapolated),
            calls=sum(calls[events[compilation.event].bodies] for compilation in group),
            calls_seen=calls_seen[key(group[0].event)],
            was_cut=key(group[0].event) in cut_short,
            is_open_ended=is_periodic or any(cut.skipped is None for cut in cuts),
            is_continuous=2 * sum(c.continues for c in again) > len(again),
            goes_back=latest_run[events[group[0].event].bodies] > group[-1].event,
            changes_scale=_changes_scale(record, [events[c.event] for c in group]),
        )


def _changes_scale(record: Record, calls: Sequence[Equation]) -> bool:
    def sizes(call: Equation) -> list[int]:
        types = (record.types[record.events.types[v]] for v in (*call.inputs, *call.outputs))
        return [max(1, math.prod(array.shape)) for array in types]

    def growth(before: list[int], after: list[int]) -> float:
        ratios = (new / old for old, new in zip(before, after, strict=False) if new != old)
        return next(ratios, 1.0)

    steps = [growth(*pair) for pair in itertools.pairwise(map(sizes, calls))]
    grows = all(step >= CHANGE_OF_SCALE for step in steps)
    return grows or all(step <= 1 / CHANGE_OF_SCALE for step in steps)
