"""The peak memory of each compiled program of a run, and of each eager stretch between them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from jaxlint.analyses.certainty import guess_behind
from jaxlint.graph import Graph, Op
from jaxlint.memory.eager_arrays import EagerArrays
from jaxlint.memory.offloading import without_offloaded
from jaxlint.memory.programs import constants_of, program_timeline
from jaxlint.memory.timeline import Buffer, Timeline
from jaxlint.memory.uncompiled import interpreted_temporaries, least_needed
from jaxlint.shared.record import (
    Call,
    Compiled,
    Compiler,
    Differentiation,
    Entry,
    Frame,
    Guess,
    Initialisation,
)

SMALLEST_REAL_WORK = 1 << 20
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
    compiler: Compiler | None
    devices: int
    make_timeline: Callable[[], Timeline]
    # The made-up value or shape that its sizes may follow from.
    guess: Guess | None
    # False for a program that is never called or runs on the CPU, unless nothing else runs.
    is_counted: bool = True

    @property
    def peak(self) -> int:
        return self.arguments + self.results - self.reused + self.temporaries + self.constants

    @property
    def total(self) -> int:
        return self.peak + self.held

    @property
    def is_estimate(self) -> bool:
        """It is a program that no compiler has seen, so the total is only the least it can be."""
        return self.compiled is not None and self.compiled.failure is not None

    @property
    def certain(self) -> int:
        """A guess supports no figure."""
        return 0 if self.guess or not self.is_counted else self.total

    @property
    def definition(self) -> Frame | None:
        """The first of the project's lines that a program runs."""
        inner = self.ops[0].nested() if self.compiled else ()
        return next((op.site.frames[-1] for op in inner if op.has_own_frame), None)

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
        if op.traits.interpreted and op.scopes:  # No compiler sees it whole.
            compiled[op.event] = Compiled(op.event, temporaries=interpreted_temporaries(graph, op))
    found: list[Footprint] = []
    for position, entry in enumerate(record.entries):
        events = _events_that_count(graph, graph.events_of(position))
        if events and entry.evidence != "inferred":
            found += _Entry(graph, entry, events, compiled).footprints()
    if all(footprint.total < SMALLEST_REAL_WORK for footprint in found if footprint.is_counted):
        return [dataclasses.replace(footprint, is_counted=True) for footprint in found]
    return found


def _events_that_count(graph: Graph, events: range) -> range:
    """A declared target runs as written, and is then traced as if compiled. One of them counts."""
    if len(events) < 2 or graph.events[events[-1]].primitive != "target":
        return events
    as_written = events[:-1]
    has_program = any(_is_program(graph, graph.events[event]) for event in as_written)
    return as_written if has_program else events[-1:]


class _Entry:
    def __init__(
        self, graph: Graph, entry: Entry, events: range, compiled: dict[int, Compiled]
    ) -> None:
        self._graph, self._entry, self._events = graph, entry, events
        self._compiled = compiled
        self._arrays = EagerArrays(graph, events, compiled)

    def footprints(self) -> Iterator[Footprint]:
        graph, arrays = self._graph, self._arrays
        worst: dict[Hashable, tuple[int, range]] = {}
        called = {graph.events[e].program for e in self._events if e not in arrays.never_run}
        for events in self._spans():
            run = graph.events[events.start : events.stop]
            if events.start in arrays.never_run and run[0].program in called:
                continue
            if _is_program(graph, run[0]):
                key: Hashable = (run[0].program, self._compiled.get(events.start))
            else:
                key = frozenset(op.frames[:1] for op in run)
            key = (key, self._guess(events.start), events.start in arrays.off_device)
            total = max(map(arrays.total_during, events))
            if key not in worst or total > worst[key][0]:
                worst[key] = (total, events)
        for _, events in worst.values():
            first = graph.events[events.start]
            yield self._program(first) if _is_program(graph, first) else self._stretch(events)

    def _guess(self, event: int) -> Guess | None:
        return guess_behind(self._graph.record, self._graph.events[event])

    def _spans(self) -> list[range]:
        """Each program, each eager gradient or `init`, and each run of other events."""
        spans: list[tuple[Op | Call | None, range]] = []
        for event in self._events:
            op = self._graph.events[event]
            owner: Op | Call | None = op if _is_program(self._graph, op) else _eager_call(op)
            latest = spans[-1][0] if spans else None
            # A gradient makes its zeros after the backward pass, while it holds all that it did.
            if owner is None and isinstance(latest, Call):
                owner = latest if op.frames == self._graph.stack(latest.site) else None
            # The first cotangent is made between the two passes, and is part of neither.
            if owner and len(spans) > 1 and spans[-1][0] is None and spans[-2][0] is owner:
                spans.pop()
            continues = bool(spans) and spans[-1][0] is owner
            # What comes before a guess is known, whatever follows it.
            if continues and owner is None:
                continues = self._guess(event) == self._guess(event - 1)
            start = spans.pop()[1].start if continues else event
            spans.append((owner, range(start, event + 1)))
        return [events for _, events in spans]

    def _stretch(self, events: range) -> Footprint:
        timeline = self._arrays.timeline(events)
        compiled = [self._compiled[event] for event in events if event in self._compiled]
        name, stack = "eager operations", timeline.steps[timeline.peak_step].frames
        if call := _eager_call(timeline.steps[0]):
            name = f"eager {call.api if isinstance(call, Differentiation) else 'init'}"
            stack = self._graph.stack(call.site)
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
            compiler=next((seen.compiler for seen in compiled if seen.compiler), None),
            devices=self._arrays.devices_in(events),
            make_timeline=lambda: timeline,
            guess=self._guess(events[-1]),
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

        if compiled.failure:
            compiled = least_needed(graph, event, compiled, self._arrays.nbytes)
        elif compiled.compiler and not compiled.compiler.is_exact:
            compiled = without_offloaded(graph, event, compiled)

        def make_timeline() -> Timeline:
            own = program_timeline(graph, event, compiled)
            last = len(own.steps) - 1
            return Timeline(
                own.steps, own.buffers + [dataclasses.replace(b, last=last) for b in held]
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
            compiler=compiled.compiler,
            devices=compiled.devices,
            make_timeline=make_timeline,
            guess=self._guess(event.event),
            is_counted=event.event not in self._arrays.off_device,
        )

    def _held_besides(self, event: Op, call: Op) -> list[Buffer]:
        # Unless it embeds a copy, a program reads the very array that it closes over.
        shared = [] if self._graph.record.embeds_constants else constants_of(call)
        own = {*event.inputs, *event.outputs, *(value.captured or value for value in shared)}
        return self._arrays.held_during(event.event, besides=own)


def _is_program(graph: Graph, event: Op) -> bool:
    """A jit under an eager gradient or `init` is only one of the steps of that."""
    is_whole = graph.calls_users_jit(event) and _eager_call(event) is None
    return is_whole or event.primitive == "target"


def _eager_call(event: Op) -> Call | None:
    return next((c for c in event.calls if isinstance(c, Differentiation | Initialisation)), None)
