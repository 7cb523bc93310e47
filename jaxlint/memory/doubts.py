"""Why a real run may need more memory than was measured."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxlint.analyses.surroundings import outwards
from jaxlint.graph import Graph
from jaxlint.memory.footprints import Footprint
from jaxlint.shared.record import Compiled, Frame, Understated
from jaxlint.source.sources import Sources
from jaxlint.source.syntax import lines_of

# With no budget to cross, a peak is in doubt if it may be this much higher.
TOLERANCE = 1.1


@dataclass(frozen=True)
class Doubt:
    reason: str
    at: Frame | None


def doubts(
    graph: Graph, found: Sequence[Footprint], budget: int | None, first_event: int = 0
) -> list[Doubt]:
    """Those that could take these footprints over the budget. Code that did not run is apart."""
    peak = max((footprint.certain for footprint in found), default=0)
    limit = budget or int(peak * TOLERANCE)
    guessed = "what follows depends on a value or a shape that was made up"
    reasons = [Doubt(guessed, footprint.guess.at) for footprint in found if footprint.guess]
    for footprint in found:
        if footprint.is_estimate and not footprint.guess and _most(footprint) > limit:
            reason = f"`{footprint.name}` could not be compiled, so its temporaries are not known"
            reasons.append(Doubt(reason, footprint.stack[0] if footprint.stack else None))
    return list(dict.fromkeys([*reasons, *_understated(graph, max(0, limit - peak), first_event)]))


def _most(footprint: Footprint) -> int:
    """If nothing in it were ever freed or fused."""
    made = (value for op in footprint.all_ops() for value in op.outputs)
    return footprint.total + sum(value.type.nbytes for value in made)


def loops_left_early(graph: Graph, sources: Sources) -> Iterator[Doubt]:
    """A stop in a loop may come after each line was traced, and before what the loop keeps."""
    traced = {(frame.path, frame.line) for event in graph.events for frame in event.frames}
    for stop in (entry.stop for entry in graph.record.entries if entry.stop):
        for frame in stop.stack:
            loops = (n for n in outwards(sources, frame) if isinstance(n, ast.For | ast.While))
            if any((frame.path, line) in traced for loop in loops for line in lines_of(loop)):
                yield Doubt(f"a loop did not run to its end: {stop.cause}", stop.at)


def _understated(graph: Graph, room: int, first_event: int) -> Iterator[Doubt]:
    record = graph.record
    workspaces = {e: seen.temporaries for seen in record.observed(Compiled) for e in seen.events}
    # Piles add up, and operations run one at a time.
    piles: dict[Doubt, int] = {}
    operations: dict[Doubt, int] = {}
    for seen in (seen for seen in record.observed(Understated) if seen.event >= first_event):
        doubt = Doubt(seen.reason, seen.at)
        if seen.nbytes is None:
            yield doubt
        elif seen.nbytes:
            piles[doubt] = piles.get(doubt, 0) + seen.nbytes
        else:
            op = graph.events[seen.event]
            own = sum(value.type.nbytes for value in op.outputs) + workspaces.get(seen.event, 0)
            operations[doubt] = max(operations.get(doubt, 0), int(own * (seen.factor - 1)))
    most = sum(piles.values()) + max(operations.values(), default=0)
    if most > room:
        bounded = [*piles.items(), *operations.items()]
        yield from (doubt for doubt, nbytes in bounded if nbytes * len(bounded) >= most - room)
