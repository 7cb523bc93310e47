"""Calls that are compiled again and again."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxlint.rule import Graph, Op
from jaxlint.rule.dataflow import Program
from jaxlint.rule.record import Compilation, LoopCut, Site

# With fewer, a value that cycles cannot be told from one that never repeats.
FEWEST_TO_EXTRAPOLATE = 4
# Sizes this far apart are too unlike to be padded to one.
CHANGE_OF_SCALE = 1.5


class Recompiled(NamedTuple):
    """The calls of one function from one stack."""

    # The first of the compilations that have the commonest cause.
    typical: Compilation
    seen: int
    # These count the iterations that the dry run skipped. `calls` has those from other stacks too.
    expected: int
    calls: int
    # The calls that the dry run made.
    calls_seen: int
    # Whether the dry run skipped some of the calls, and whether it knows how many.
    was_cut: bool
    is_open_ended: bool
    # Whether the compilations are part of one computation, each going on from the call before.
    is_continuous: bool
    # Whether the first program runs again after the last is compiled, as a cached one does.
    goes_back: bool
    # Whether each is for arrays much larger than the one before, or each for much smaller ones.
    changes_scale: bool


def recompiled_calls(graph: Graph) -> Iterator[Recompiled]:
    record, events = graph.record, graph.events

    def key(position: int) -> tuple[Site, str]:
        return events[position].site, name_of(events[position])

    groups: defaultdict[tuple[Site, str], list[Compilation]] = defaultdict(list)
    for compilation in record.observed(Compilation):
        groups[key(compilation.event)].append(compilation)
    repeated = [group for group in groups.values() if any(c.cause != "first" for c in group)]
    if not repeated:
        return
    repeats, calls = graph.repeats(), Counter[Program | None]()
    cut_short, calls_seen = set(), Counter[tuple[Site, str]]()
    latest_run: dict[Program | None, int] = {}
    for position, event in enumerate(events):
        if event.program:
            latest_run[event.program] = position
            calls[event.program] += repeats[position]
            calls_seen[key(position)] += 1
            if repeats[position] > 1:
                cut_short.add(key(position))
    all_cuts = record.observed(LoopCut)
    visits = [cut.event for cut in all_cuts if cut.resumes]
    for group in repeated:
        again = [compilation for compilation in group if compilation.cause != "first"]
        ((cause, _),) = Counter(c.cause for c in reversed(again)).most_common(1)
        extrapolated = again if len(group) >= FEWEST_TO_EXTRAPOLATE else []
        unbounded = (range(cut.first_event, cut.event) for cut in all_cuts if cut.skipped is None)
        is_periodic = any(group[0].event < visit <= group[-1].event for visit in visits)
        yield Recompiled(
            typical=next(c for c in again if c.cause == cause),
            seen=len(group),
            expected=len(group) + sum(repeats[c.event] - 1 for c in extrapolated),
            calls=sum(calls[events[compilation.event].program] for compilation in group),
            calls_seen=calls_seen[key(group[0].event)],
            was_cut=key(group[0].event) in cut_short,
            is_open_ended=is_periodic or any(c.event in s for s in unbounded for c in extrapolated),
            is_continuous=2 * sum(c.continues for c in again) > len(again),
            goes_back=latest_run[events[group[0].event].program] > group[-1].event,
            changes_scale=_changes_scale([events[c.event] for c in group]),
        )


def name_of(event: Op) -> str:
    return event.program.name if event.program else ""


def _changes_scale(calls: Sequence[Op]) -> bool:
    def sizes(call: Op) -> list[int]:
        return [max(1, value.type.size) for value in (*call.inputs, *call.outputs)]

    def growth(before: list[int], after: list[int]) -> float:
        ratios = (new / old for old, new in zip(before, after, strict=False) if new != old)
        return next(ratios, 1.0)

    steps = [growth(*pair) for pair in itertools.pairwise(map(sizes, calls))]
    grows = all(step >= CHANGE_OF_SCALE for step in steps)
    return grows or all(step <= 1 / CHANGE_OF_SCALE for step in steps)
