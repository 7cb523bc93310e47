"""The arrays that Python holds, from the event that makes each to the last one it outlives."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from jaxlint.graph import Graph, Op, Value
from jaxlint.memory.roles import first_version, roles_in
from jaxlint.memory.timeline import Buffer, Part, Role, Timeline, maker_of, role_of, running_totals
from jaxlint.shared.record import AheadOfTime, Compiled, Frame, Lifetimes, RunOnCpu

SKIPPED = "from skipped iterations"


@dataclass(eq=False)
class _Array:
    value: Value
    nbytes: int
    first: int
    last: int
    last_reader: Op


class EagerArrays:
    """Those of one entry. In a run that was not measured, each is freed after its last use.

    The figures for an event are those of the fullest device among those that it runs on.
    """

    def __init__(self, graph: Graph, events: range, compiled: Mapping[int, Compiled]) -> None:
        self._graph, self._compiled = graph, compiled
        lifetimes, named = graph.record.observed(Lifetimes), graph.array
        freed = {named(v): event for seen in lifetimes for v, event in seen.freed}
        sizes = {named(v): nbytes for seen in lifetimes for v, nbytes in seen.sizes}
        self._devices = {named(v): range(a, b + 1) for s in lifetimes for v, a, b in s.devices}
        self._owners = defaultdict[Value, list[Value]](list)
        for alias, owner in (pair for seen in lifetimes for pair in seen.aliases):
            self._owners[named(alias)].append(named(owner))
        self.never_run = {seen.event for seen in graph.record.observed(AheadOfTime)}
        self.off_device = self.never_run | {seen.event for seen in graph.record.observed(RunOnCpu)}
        self._arrays: dict[Value, _Array] = {}
        for event in events:
            op = graph.events[event]
            for value in self._with_owners((*op.inputs, *op.outputs)):
                nbytes = 0 if event in self.never_run else sizes.get(value, value.type.nbytes)
                array = self._arrays.setdefault(value, _Array(value, nbytes, event, event, op))
                array.last, array.last_reader = max(event, freed.get(value, 0) - 1), op
        self._skipped = list(self._merged(extra for seen in lifetimes for extra in seen.extras))
        # The fullest device is always the first of some array's.
        firsts = {0, *(devices.start for devices in self._devices.values())}
        self._totals = {d: running_totals(self._spans_on(d), events.stop) for d in sorted(firsts)}

    def _with_owners(self, values: Iterable[Value]) -> list[Value]:
        return [same for value in values for same in (value, *self._owners.get(value, ()))]

    def _devices_of(self, value: Value) -> range:
        return self._devices.get(value, range(1))

    def _arrays_on(self, device: int) -> Iterator[_Array]:
        return (array for array in self._arrays.values() if device in self._devices_of(array.value))

    def _spans_on(self, device: int) -> Iterator[tuple[int, int, int]]:
        yield from ((array.first, array.last, array.nbytes) for array in self._arrays_on(device))
        yield from ((b.first, b.last, b.nbytes) for on, b in self._skipped if device in on)

    def _device_during(self, event: int) -> int:
        if len(self._totals) == 1:
            return 0
        used = set(map(self._devices_of, self._graph.events[event].outputs)) or {range(1)}
        own = (device for device in self._totals if any(device in devices for devices in used))
        return max(own, key=lambda device: self._totals[device][event])

    def _merged(self, extras: Iterable[tuple[int, int, int]]) -> Iterator[tuple[range, Buffer]]:
        """What skipped iterations add, as one buffer for each line, lifetime and set of devices."""
        sizes = Counter[tuple[range, tuple[Frame, ...], int, int]]()
        for variable, event, nbytes in extras:
            if (array := self._arrays.get(self._graph.array(variable))) and event <= array.last:
                on, frames = self._devices_of(array.value), self._graph.events[array.first].frames
                sizes[on, frames, max(event, array.first), array.last] += nbytes
        for (on, frames, first, last), nbytes in sizes.items():
            yield on, Buffer(None, nbytes, "held", "result", SKIPPED, frames, first, last)

    def _skipped_during(self, events: range, device: int) -> list[Buffer]:
        return [
            replace(
                buffer,
                first=max(buffer.first, events.start) - events.start,
                last=min(buffer.last, events[-1]) - events.start,
            )
            for on, buffer in self._skipped
            if buffer.first < events.stop and buffer.last >= events.start and device in on
        ]

    def devices_in(self, events: range) -> int:
        """The most that any result is spread over."""
        made = (value for event in events for value in self._graph.events[event].outputs)
        return max((len(self._devices_of(value)) for value in made), default=1)

    def nbytes(self, value: Value) -> int:
        return max(self._arrays[same].nbytes for same in self._with_owners([value]))

    def total_during(self, event: int) -> int:
        """The arrays in memory, and the workspace of the operation."""
        compiled = self._compiled.get(event)
        arrays = self._totals[self._device_during(event)][event]
        return arrays + (compiled.temporaries - compiled.reused if compiled else 0)

    def held_during(self, event: int, besides: Iterable[Value]) -> list[Buffer]:
        """Nothing, for a program that is only compiled there, or runs on the CPU."""
        if event in self.off_device:
            return []
        device, own = self._device_during(event), set(self._with_owners(besides))
        live = (array for array in self._arrays_on(device) if array.first <= event <= array.last)
        held = [self._buffer(array, "held", 0, 0) for array in live if array.value not in own]
        return held + self._skipped_during(range(event, event + 1), device)

    def timeline(self, events: range) -> Timeline:
        ops = self._graph.events[events.start : events.stop]
        read = set(self._with_owners(value for op in ops for value in op.inputs))
        device = self._device_during(max(events, key=self.total_during))
        buffers = self._skipped_during(events, device)
        for array in self._arrays_on(device):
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
        if known := roles_in(self._graph).get(value):
            role = known
        elif op is not None and (op.calls or part == "temporaries"):
            role = role_of(op, array.last_reader)
        elif part in ("results", "held"):
            role = "result"
        maker = maker_of(self._graph, first_version(self._graph, value))
        name = _name_of(op) if op else ""
        frames = (maker or self._graph.events[array.first]).frames
        return Buffer(value.type, array.nbytes, part, role, name, frames, first, last)


def _name_of(op: Op) -> str:
    """JAX's own compiled functions are better known by their names than as `jit`."""
    return op.function.rpartition(".")[2] if op.function else op.params.get("name", op.primitive)
