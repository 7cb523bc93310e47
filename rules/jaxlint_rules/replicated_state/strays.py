"""Find the large arrays that are whole, although what they belong with is split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.rule import Graph, MiB, Op, Value

from .placements import Placements, Split, split_by

# Smaller arrays are left whole as a matter of course.
SMALLEST = MiB


class Stray(NamedTuple):
    array: Value
    # The array that it belongs with, and the sharding that this suggests.
    companion: Value
    split: Split
    # The weight that it is the optimiser's state for, if that is whole too.
    weight: Value | None = None

    @property
    def wasted(self) -> int:
        return self.array.type.nbytes - self.array.type.nbytes // self.split.ways


class Strays:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._placements = graph, Placements(graph)
        calls = (event for event in graph.events if event.scopes and graph.calls_users_jit(event))
        self._weights = {call: _weights_of(graph, call) for call in calls}
        weights = (weight for found in self._weights.values() for weight in found)
        self._shapes_of_whole_weights = {w.type.shape for w in weights if self._is_whole(w)}

    def find(self) -> list[Stray]:
        found: dict[Value, Stray] = {}
        for call, weights in self._weights.items():
            for stray in (*self._among_weights(call, weights), *self._beside_weights(call)):
                if self._starts_here(stray.array) and not self._is_split_later(stray.array):
                    found.setdefault(stray.array, stray)
        return list(found.values())

    def _starts_here(self, array: Value) -> bool:
        """A program that is given an array whole, and returns it so, is not to blame."""
        maker = array.producer
        if maker is None or not self._graph.calls_users_jit(maker):
            return maker is not None
        return not any(v.type == array.type and self._is_whole(v) for v in maker.inputs)

    def _is_whole(self, array: Value) -> bool:
        return _is_large(array) and self._placements.split_of(array) is None

    def _splits(self, arrays: list[Value]) -> dict[Value, Split]:
        large = filter(_is_large, arrays)
        return {array: split for array in large if (split := self._placements.split_of(array))}

    def _among_weights(self, call: Op, weights: list[Value]) -> Iterator[Stray]:
        """One weight of a model whose others are split, with its optimiser's state."""
        groups: dict[str | None, list[Value]] = {}
        for position, array in enumerate(call.inputs):
            is_weight = (
                array in weights if weights else not _is_looked_up(self._graph, call, position)
            )
            if len(array.type.shape) > 1 and is_weight:
                name = None if weights else self._graph.parameter_of(call, position)
                groups.setdefault(name, []).append(array)
        for group in groups.values():
            split, whole = self._splits(group), list(filter(self._is_whole, group))
            # Without a gradient to show which are weights, the split ones may be a batch.
            if not whole or len(split) < len(whole) + (0 if weights else 2):
                continue
            shapes = {array.type.shape: array for array in whole}
            for array in call.inputs if weights else whole:
                if array.type.shape in shapes and self._is_whole(array):
                    companion = max(split, key=lambda other: _likeness(array, other))
                    if fitted := split[companion].fitted_to(array.type.shape):
                        weight = None if array in whole else shapes[array.type.shape]
                        yield Stray(array, companion, fitted, weight)

    def _beside_weights(self, call: Op) -> Iterator[Stray]:
        """State in the shape of a split array, that a program makes for it or updates from it."""
        graph, weights, inputs = self._graph, self._weights[call], call.scopes[0].inputs
        split = self._splits(weights or call.inputs)
        by_shape = {array.type.shape: array for array in split}
        results = {array.type for array in call.outputs}
        for array in (*call.inputs, *call.outputs):
            twin = by_shape.get(array.type.shape)
            if not twin or not self._is_whole(array):
                continue
            if array.type.shape in self._shapes_of_whole_weights:
                continue  # Weights are kept whole on purpose where only their state is split.
            if array.producer is call:
                # A program that reads the split array may be there to gather it.
                inner = call.scopes[0].outputs[call.outputs.index(array)]
                is_state = graph.upstream([inner]).isdisjoint(inputs)
            else:
                readers = graph.readers(inputs[call.inputs.index(array)])
                is_updated = all(op.traits.elementwise or op.traits.loop for op in readers)
                is_state = (
                    is_updated and array.type in results and not _is_resharded_by(call, array)
                )
            if is_state:
                yield Stray(array, twin, split[twin])

    def _is_split_later(self, array: Value) -> bool:
        """Whether all that is done with it is to put it where it belongs."""
        takers = [event for event in self._graph.events if array in event.inputs]
        return bool(takers) and all(
            _is_resharded_by(event, array) or (event.traits.layout and self._splits(event.outputs))
            for event in takers
        )


def _weights_of(graph: Graph, call: Op) -> list[Value]:
    """The arguments that a gradient reads, and that each have a result of their own type."""
    forward = [op for op in call.nested() if op.gradient and not op.backward]
    inputs = call.scopes[0].inputs
    upstream = graph.upstream(forward, set(inputs))
    read = [array for array, inner in zip(call.inputs, inputs, strict=False) if inner in upstream]
    given, results = (Counter(array.type for array in arrays) for arrays in (read, call.outputs))
    return [array for array in read if results[array.type] >= given[array.type]]


def _is_looked_up(graph: Graph, call: Op, position: int) -> bool:
    """For inference, an embedding is often whole on purpose, so that no device waits for a row."""
    readers = graph.readers(call.scopes[0].inputs[position])
    return all(op.primitive == "gather" for op in readers)


def _is_large(array: Value) -> bool:
    kind = array.type
    return kind.nbytes >= SMALLEST and kind.is_inexact and kind.memory_kind == "device"


def _is_resharded_by(call: Op, array: Value) -> bool:
    requested = call.params.get("in_shardings") or [None] * len(call.inputs)
    return split_by(requested[call.inputs.index(array)]) is not None


def _likeness(array: Value, other: Value) -> tuple[bool, bool, int]:
    ours, theirs = array.type.shape, other.type.shape
    return ours == theirs, len(ours) == len(theirs), other.type.nbytes
