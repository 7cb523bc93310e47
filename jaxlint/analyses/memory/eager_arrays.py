"""The arrays that Python holds, from the event that makes each to the last one it outlives."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass

from jaxlint.analyses.memory.timeline import (
    Buffer,
    Part,
    Role,
    Timeline,
    maker_of,
    role_of,
    running_totals,
)
from jaxlint.graph import Graph, Op, Value
from jaxlint.record import Compiled, Initialisation, Lifetimes


@dataclass(eq=False)
class _Array:
    value: Value
    nbytes: int
    first: int
    last: int
    last_reader: Op


class EagerArrays:
    """Those of one entry. In a run that was not measured, each is freed after its last use."""

    def __init__(self, graph: Graph, events: range, compiled: Mapping[int, Compiled]) -> None:
        self._graph, self._compiled = graph, compiled
        record = graph.record
        lifetimes = record.observed(Lifetimes)
        freed = {variable: event for seen in lifetimes for variable, event in seen.freed}
        sizes = {variable: nbytes for seen in lifetimes for variable, nbytes in seen.sizes}
        self._arrays: dict[Value, _Array] = {}
        for event in events:
            op, equation = graph.events[event], record.events.equations[event]
            variables = (*equation.inputs, *equation.outputs)
            for variable, value in zip(variables, (*op.inputs, *op.outputs), strict=True):
                nbytes = sizes.get(variable, value.type.nbytes)
                array = self._arrays.setdefault(value, _Array(value, nbytes, event, event, op))
                array.last, array.last_reader = max(event, freed.get(variable, 0) - 1), op
        spans = ((array.first, array.last, array.nbytes) for array in self._arrays.values())
        self._totals = running_totals(spans, events.stop)
        inits = (call for call in record.calls if isinstance(call, Initialisation))
        self._parameters = graph.eager_values(v for call in inits for v in call.variables)

    def nbytes(self, value: Value) -> int:
        return self._arrays[value].nbytes

    def total_during(self, event: int) -> int:
        """The arrays in memory, and the workspace of the operation."""
        compiled = self._compiled.get(event)
        return self._totals[event] + (compiled.temporaries - compiled.reused if compiled else 0)

    def held_during(self, event: int, besides: Container[Value]) -> list[Buffer]:
        live = (array for array in self._arrays.values() if array.first <= event <= array.last)
        return [self._buffer(array, "held", 0, 0) for array in live if array.value not in besides]

    def timeline(self, events: range) -> Timeline:
        ops = self._graph.events[events.start : events.stop]
        read = {value for op in ops for value in op.inputs}
        buffers = []
        for array in self._arrays.values():
            if array.first < events.stop and array.last >= events.start:
                part: Part = "results" if array.last >= events.stop else "temporaries"
                if array.first < events.start or array.value.producer is None:
                    part = "arguments" if array.value in read else "held"
                first, last = max(array.first, events.start), min(array.last, events[-1])
                buffers.append(self._buffer(array, part, first - events.start, last - events.start))
        for step, op in enumerate(ops):
            compiled = self._compiled.get(op.event)
            if compiled and compiled.temporaries:
                name, size = _name_of(op), compiled.temporaries
                buffers.append(
                    Buffer(None, size, "temporaries", "workspace", name, op.frames, step, step)
                )
        return Timeline(ops, buffers)

    def _buffer(self, array: _Array, part: Part, first: int, last: int) -> Buffer:
        value, op = array.value, array.value.producer
        role: Role = "input"
        if value in self._parameters:
            role = "parameter"
        elif op is not None and (op.calls or part == "temporaries"):
            role = role_of(op, array.last_reader)
        elif part in ("results", "held"):
            role = "result"
        maker = maker_of(self._graph, value)
        name = _name_of(op) if op else ""
        frames = (maker or self._graph.events[array.first]).frames
        return Buffer(value.type, array.nbytes, part, role, name, frames, first, last)


def _name_of(op: Op) -> str:
    """JAX's own compiled functions are better known by their names than as `jit`."""
    return str(op.params.get("name", op.primitive)).lstrip("_")
