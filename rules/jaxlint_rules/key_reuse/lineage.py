"""Which eager operations and programs of a run depend on which, for a few at once."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.record import Wait

SHUFFLE = "jax.random.permutation"


def _batches_picked_on_the_host(graph: Graph) -> Iterator[tuple[int, Value]]:
    """The next event to take NumPy data after Python fetches a shuffle, or a batch's indices."""
    fed = [event for event in graph.events if _rows_from_the_host(event)]
    for wait in graph.record.observed(Wait):
        following = bisect.bisect_left(fed, wait.event, key=lambda event: event.event)
        if wait.fetches and wait.variable is not None and following < len(fed):
            indices = graph.array(wait.variable)
            is_shuffle = indices.producer and indices.producer.function == SHUFFLE
            has_a_row_each = indices.type.shape in _rows_from_the_host(fed[following])
            if indices.type.dtype[0] in "iu" and (is_shuffle or has_a_row_each):
                yield fed[following].event, indices


def _rows_from_the_host(event: Op) -> list[tuple[int, ...]]:
    return [v.type.shape[:1] for v in event.inputs if v.producer is None and v.type.shape]


class Lineage:
    """Events are given by position. One pass serves every question about those in `followed`."""

    def __init__(self, graph: Graph, followed: Iterable[int]) -> None:
        self._graph = graph
        # The lowest bit stands for every event that takes a gradient.
        self._bits = {event: 2 << i for i, event in enumerate(set(followed))}
        differentiating = {op.event for op in graph.ops if op.backward}
        self._gradients: list[int] = []
        # For each event, the followed ones that it is or is computed from.
        self._sources: list[int] = []
        picked = dict(_batches_picked_on_the_host(graph))
        for event in graph.events:
            sources = self._bits.get(event.event, 0)
            if graph.first_run(event).event in differentiating:
                self._gradients.append(event.event)
                sources |= 1
            for value in (*event.arrays_read, picked.get(event.event)):
                if value is not None and value.producer is not None:
                    sources |= self._sources[value.producer.event]
            self._sources.append(sources)

    def is_trained(self, event: int) -> bool:
        """Whether an event depends on a gradient."""
        return bool(self._sources[event] & 1)

    def first_meeting(self, first: int, second: int) -> Op | None:
        """The first event that depends on both."""
        both = self._bits[first] | self._bits[second]
        later = range(second, len(self._sources))
        return next((self._graph.events[i] for i in later if self._sources[i] & both == both), None)

    def meet_in_a_gradient(self, first: int, second: int) -> bool:
        both = self._bits[first] | self._bits[second]
        return any(self._sources[event] & both == both for event in self._gradients)

    def has_gradient_between(self, first: int, second: int) -> bool:
        position = bisect.bisect_left(self._gradients, first)
        return position < len(self._gradients) and self._gradients[position] <= second
