"""What reads each eager array, which decides whether it can be donated."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from jaxlint.graph import Graph, Moment, Op, Value
from jaxlint.shared.record import ArgumentRead


class Read(NamedTuple):
    moment: Moment
    # None if Python did the reading, before the event of that position.
    event: Op | None

    def is_after(self, event: Op) -> bool:
        return self.moment.event > event.event


def reads_by_array(graph: Graph) -> dict[Value, list[Read]]:
    """Each use of an eager array's buffer, in order."""
    reads: defaultdict[Value, list[Read]] = defaultdict(list)
    for seen in graph.record.observed(ArgumentRead):
        moment = Moment(seen.event, graph.stack(seen.site))
        reads[graph.array(seen.variable)].append(Read(moment, None))
    for event in graph.events:
        read = Read(Moment(event.event, event.frames), event)
        for value in _buffers_needed(graph, event):
            reads[value].append(read)
    return {value: sorted(found, key=lambda r: r.moment.event) for value, found in reads.items()}


def _buffers_needed(graph: Graph, event: Op) -> list[Value]:
    if event.primitive == "device_put":
        return []  # It may hand the same array back unread.
    drops_unused = event.primitive == "jit" and not event.params.get("keep_unused")
    inputs = [v for scope in graph.first_run(event).scopes for v in scope.inputs if drops_unused]
    unused = {i for i, value in enumerate(inputs) if not graph.is_live(value)}
    return [value for i, value in enumerate(event.arrays_read) if i not in unused]
