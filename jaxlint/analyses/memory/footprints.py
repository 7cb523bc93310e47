"""The peak memory of each compiled program of a run, and of each eager stretch between them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from jaxlint.analyses.memory.eager_arrays import EagerArrays
from jaxlint.analyses.memory.liveness import constants_of, interpreted_temporaries, program_timeline
from jaxlint.analyses.memory.timeline import Buffer, Timeline
from jaxlint.analyses.ownership import is_users_program
from jaxlint.graph import Graph, Op, primitives
from jaxlint.record import Call, Compiled, Differentiation, Entry, Frame, Initialisation

_NOT_MEASURED = Compiled(0, failure="it was not compiled")


@dataclass(frozen=True)
class Footprint:
    """All in bytes on one device."""

    name: str
    entry: Entry
    # The call that starts it. Empty for a target.
    stack: tuple[Frame, ...]
    # Its events, of which a program has one, with its body expanded.
    ops: list[Op]
    arguments: int
    results: int
    # The bytes of results that are written over donated arguments.
    reused: int
    temporaries: int
    constants: int
    # What Python holds meanwhile that it does not use.
    held: int
    # None for an eager stretch.
    compiled: Compiled | None
    # What it or its operations were compiled for, if any was.
    backend: str | None
    devices: int
    make_timeline: Callable[[], Timeline]

    @property
    def peak(self) -> int:
        return self.arguments + self.results - self.reused + self.temporaries + self.constants

    @property
    def total(self) -> int:
        return self.peak + self.held

    @property
    def is_estimate(self) -> bool:
        """It is a program, and the compiler has not had its say."""
        return self.compiled is not None and self.compiled.failure is not None

    @property
    def certain(self) -> int:
        """The total, less whatever a compiler might yet fuse away."""
        if not self.is_estimate:
            return self.total
        real = (b for b in self.timeline.at_peak if b.part == "temporaries" and b.is_stacked)
        return self.total - self.temporaries + sum(buffer.nbytes for buffer in real)

    @cached_property
    def timeline(self) -> Timeline:
        return self.make_timeline()

    def all_ops(self) -> list[Op]:
        return [op for event in self.ops for op in (event, *event.nested())]


def footprints(graph: Graph) -> list[Footprint]:
    """In the order of the run. What ran more than once appears once, at its worst."""
    record = graph.record
    compiled = {event: seen for seen in record.observed(Compiled) for event in seen.events}
    for op in graph.events if compiled else ():
        if op.primitive in primitives.INTERPRETED and op.scopes:  # No compiler sees it whole.
            compiled[op.event] = Compiled(op.event, temporaries=interpreted_temporaries(graph, op))
    starts = [entry.start for entry in record.entries] + [len(graph.events)]
    found: list[Footprint] = []
    for entry, (start, stop) in zip(record.entries, itertools.pairwise(starts), strict=True):
        events = _events_that_count(graph, range(start, stop))
        if events and entry.evidence != "inferred":
            found += _Entry(graph, entry, events, compiled).footprints()
    return found


def _events_that_count(graph: Graph, events: range) -> range:
    """A declared target runs as written, and is then traced as if compiled. One of them counts."""
    if len(events) < 2 or graph.events[events[-1]].primitive != "target":
        return events
    as_written = events[:-1]
    return (
        as_written if any(_is_program(graph, graph.events[e]) for e in as_written) else events[-1:]
    )


class _Entry:
    def __init__(
        self,
        graph: Graph,
        entry: Entry,
        events: range,
        compiled: dict[int, Compiled],
    ) -> None:
        self._graph, self._entry, self._events = graph, entry, events
        self._compiled = compiled
        self._arrays = EagerArrays(graph, events, compiled)

    def footprints(self) -> Iterator[Footprint]:
        graph, arrays = self._graph, self._arrays
        worst: dict[Hashable, tuple[int, range]] = {}
        for events in self._spans():
            run = graph.events[events.start : events.stop]
            if _is_program(graph, run[0]):
                key: Hashable = (_bodies(graph, run[0]), self._compiled.get(events.start))
            else:
                key = frozenset(op.frames[:1] for op in run)
            total = max(map(arrays.total_during, events))
            if key not in worst or total > worst[key][0]:
                worst[key] = (total, events)
        for _, events in worst.values():
            first = graph.events[events.start]
            yield self._program(first) if _is_program(graph, first) else self._stretch(events)

    def _spans(self) -> list[range]:
        """Each program, each eager gradient or `init`, and each run of other events."""
        spans: list[tuple[Op | Call | None, range]] = []
        for event in self._events:
            op = self._graph.events[event]
            owner: Op | Call | None = op if _is_program(self._graph, op) else _eager_call(op)
            latest = spans[-1][0] if spans else None
            # A gradient makes its zeros after the backward pass, while it holds all that it did.
            if owner is None and isinstance(latest, Call):
                owner = latest if op.frames == self._graph.site(latest.site).frames else None
            # The first cotangent is made between the two passes, and is part of neither.
            if len(spans) > 1 and spans[-1][0] is None and spans[-2][0] is owner:
                spans.pop()
            start = spans.pop()[1].start if spans and spans[-1][0] is owner else event
            spans.append((owner, range(start, event + 1)))
        return [events for _, events in spans]

    def _stretch(self, events: range) -> Footprint:
        timeline = self._arrays.timeline(events)
        compiled = [self._compiled[event] for event in events if event in self._compiled]
        name, stack = "eager operations", timeline.steps[timeline.peak_step].frames
        if call := _eager_call(timeline.steps[0]):
            name = f"eager {call.api if isinstance(call, Differentiation) else 'init'}"
            stack = self._graph.site(call.site).frames
        return Footprint(
            name,
            self._entry,
            stack,
            timeline.steps,
            arguments=timeline.bytes_at_peak("arguments"),
            results=timeline.bytes_at_peak("results"),
            reused=0,
            temporaries=timeline.bytes_at_peak("temporaries"),
            constants=0,
            held=timeline.bytes_at_peak("held"),
            compiled=None,
            backend=next((seen.backend for seen in compiled if seen.backend), None),
            devices=max((seen.devices for seen in compiled), default=1),
            make_timeline=lambda: timeline,
        )

    def _program(self, event: Op) -> Footprint:
        graph = self._graph
        call = graph.first_run(event)
        compiled = self._compiled.get(event.event, _NOT_MEASURED)
        constants = constants_of(call)
        held = self._held_besides(event, call)
        sizes = list(map(self._arrays.nbytes, event.inputs))
        # An array that is passed twice is in memory once.
        repeated = sum(sizes) - sum(map(self._arrays.nbytes, set(event.inputs)))

        def make_timeline() -> Timeline:
            own = program_timeline(graph, event, compiled)
            last = len(own.steps) - 1
            return Timeline(
                own.steps, own.buffers + [dataclasses.replace(b, last=last) for b in held]
            )

        if compiled.failure:
            estimate = make_timeline()
            compiled = dataclasses.replace(
                compiled,
                arguments=sum(sizes),
                results=estimate.bytes_at_peak("results"),
                temporaries=estimate.bytes_at_peak("temporaries"),
            )
        return Footprint(
            self._entry.label if event.primitive == "target" else event.params["name"],
            self._entry,
            event.frames,
            [call],
            max(0, compiled.arguments - repeated),
            compiled.results,
            compiled.reused,
            compiled.temporaries,
            constants=sum(value.type.nbytes for value in constants),
            held=sum(buffer.nbytes for buffer in held),
            compiled=compiled,
            backend=compiled.backend or None,
            devices=compiled.devices,
            make_timeline=make_timeline,
        )

    def _held_besides(self, event: Op, call: Op) -> list[Buffer]:
        # Unless it embeds a copy, a program reads the very array that it closes over.
        shared = [] if self._graph.record.embeds_constants else constants_of(call)
        own = {*event.inputs, *event.outputs, *(value.captured or value for value in shared)}
        return self._arrays.held_during(event.event, besides=own)


def _bodies(graph: Graph, event: Op) -> tuple[int, ...]:
    return graph.record.events.equations[event.event].bodies


def _is_program(graph: Graph, event: Op) -> bool:
    """A jit under an eager gradient or `init` is only one of the steps of that."""
    is_whole = is_users_program(graph, event) and _eager_call(event) is None
    return is_whole or event.primitive == "target"


def _eager_call(event: Op) -> Call | None:
    return next((c for c in event.calls if isinstance(c, Differentiation | Initialisation)), None)
