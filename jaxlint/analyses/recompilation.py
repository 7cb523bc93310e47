"""Calls that are compiled again and again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.analyses.runs import Runs
from jaxlint.record import Compilation, Record

# With fewer, a value that cycles cannot be told from one that never repeats.
FEWEST_TO_EXTRAPOLATE = 4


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
    for position, event in enumerate(events):
        if event.bodies:
            calls[event.bodies] += runs.of_events[position]
            calls_seen[key(position)] += 1
            if runs.of_events[position] > 1:
                cut_short.add(key(position))
    for group in repeated:
        again = [compilation for compilation in group if compilation.cause != "first"]
        ((cause, _),) = Counter(c.cause for c in reversed(again)).most_common(1)
        extrapolated = again if len(group) >= FEWEST_TO_EXTRAPOLATE else []
        yield Recompiled(
            typical=next(c for c in again if c.cause == cause),
            seen=len(group),
            expected=len(group) + sum(runs.of_events[c.event] - 1 for c in extrapolated),
            calls=sum(calls[events[compilation.event].bodies] for compilation in group),
            calls_seen=calls_seen[key(group[0].event)],
            was_cut=key(group[0].event) in cut_short,
            is_open_ended=any(
                cut.skipped is None for c in extrapolated for cut in runs.cuts_around_event(c.event)
            ),
            is_continuous=2 * sum(c.continues for c in again) > len(again),
        )
