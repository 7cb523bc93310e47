"""Which arrays a run donates, and what reads them afterwards."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.analyses.certainty import Moment, entry_of
from jaxlint.analyses.lineage import arrays_read
from jaxlint.analyses.replay import stand_ins
from jaxlint.graph import Graph, Op, Value
from jaxlint.record import ArgumentRead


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
        (value,) = graph.eager_values([seen.variable])
        reads[value].append(Read(Moment(seen.event, graph.site(seen.site).frames), None))
    for event in graph.events:
        read = Read(Moment(event.event, event.frames), event)
        for value in _buffers_needed(graph, event):
            reads[value].append(read)
    return {value: sorted(found, key=lambda r: r.moment.event) for value, found in reads.items()}


def deleted_by(graph: Graph, event: Op) -> Iterator[tuple[int, Value]]:
    """The operands that a call deletes, each with its position.

    JAX keeps a donated array that the program ignores, or that no result could take the place of.
    """
    places = Counter(value.type.nbytes for value in event.outputs)
    needed, repeated = set(_buffers_needed(graph, event)), stand_ins(graph)
    is_script = entry_of(graph.record, event).evidence == "observed"
    for position in event.params["donated"]:
        value = event.inputs[position]
        if value in needed and places[value.type.nbytes] > 0:
            places[value.type.nbytes] -= 1
            # A script's array that nothing made is a stand-in for data, perhaps for many batches.
            if value not in repeated and (value.producer or not is_script):
                yield position, value


def parameter_of(graph: Graph, event: Op, position: int) -> str | None:
    """The parameter of the jitted function that holds an operand."""
    scopes = graph.first_run(event).scopes
    names = scopes[0].body.parameters if scopes else ()
    return names[position] if names and names[position] else None


def _buffers_needed(graph: Graph, event: Op) -> list[Value]:
    if event.primitive == "device_put":
        return []  # It may hand the same array back unread.
    values = arrays_read(graph, event)
    if event.primitive != "jit":
        return values
    body = graph.record.bodies[graph.record.events.equations[event.event].bodies[0]]
    used = {variable for equation in body.equations for variable in equation.inputs}
    used.update(body.outputs)
    ignored = {i for i, variable in enumerate(body.inputs) if variable not in used}
    return [value for i, value in enumerate(values) if i not in ignored]
