"""Timed stretches of a run, and the work that is still under way when their clocks stop.

A device runs its work in order, so to wait for one result is to wait for all that came before.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from jaxlint.rule import Frame, Graph, Moment, Op, Sources, Value
from jaxlint.rule.dataflow import loop_of
from jaxlint.rule.record import (
    AheadOfTime,
    BlockedFunction,
    Compilation,
    Initialisation,
    Interval,
    LoopCut,
    Wait,
)
from jaxlint.rule.syntax import called_name, last_name, routes_of, statement_at, syntax_at

# Dispatch blocks once 32 programs are in flight, so a much longer run is timed well enough.
LONGEST_RUN_MISTIMED = 128
SMALLEST_SHARE = 0.25
SMALLEST_EAGER_OPERAND = 1 << 16
_PRODUCTS = ("dot_general", "jax.numpy.dot", "jax.numpy.einsum", "jax.numpy.matmul")
_TIMES_A_STATEMENT = re.compile(r"\s*%(%?)(time(it)?)\b")
STEADY = "each stretch waits for the work of the one before, so the rate is right"


class Timer(NamedTuple):
    """`events` were dispatched while it ran. The `done` are how many had finished, at each end."""

    start: Frame | None
    stop: Frame
    witness: Moment
    events: range
    done_at_start: int
    done_at_stop: int
    # Whether it is `%timeit`, which runs the statement many times.
    repeats: bool = False
    exemption: str | None = None


class EarlyStop(NamedTuple):
    timer: Timer
    # The last piece of work that it does not wait for.
    pending: Op
    exemption: str | None


class Timers:
    def __init__(self, graph: Graph, sources: Sources) -> None:
        self._graph, self._sources = graph, sources
        self._record, self._events = graph.record, graph.events
        self._cuts = graph.record.observed(LoopCut)
        self._only_compiled = {seen.event for seen in graph.record.observed(AheadOfTime)}
        self._first_calls = {seen.event for seen in graph.record.observed(Compilation)}
        # With those of JAX's own functions that the project has jitted.
        self._compiled = {graph.events[event].program for event in self._first_calls}

    def early_stops(self) -> Iterator[EarlyStop]:
        by_stack = defaultdict(list)
        for timer in (*self._clocks(), *self._magics()):
            by_stack[timer.stop, timer.witness.frames].append(timer)
        for timers in by_stack.values():
            stops = list(filter(None, map(self._early_stop, timers)))
            wrong = [stop for stop in stops if not stop.exemption]
            steady = [stop for stop in stops if stop.exemption == STEADY]
            # The first iteration of a loop may be unlike the rest.
            if 2 * len(wrong) >= len(timers) and not steady:
                yield wrong[0]
            else:
                yield from (steady or [stop for stop in stops if stop.exemption])[:1]

    def _clocks(self) -> Iterator[Timer]:
        graph, record = self._graph, self._record
        intervals = record.observed(Interval)
        blocked = [i for i, o in enumerate(record.observations) if isinstance(o, BlockedFunction)]
        onward = defaultdict(list)
        for interval in intervals:
            onward[interval.start].append(interval.stop)
        for interval in intervals:
            start, stop = interval.start, interval.stop
            stacks = [graph.stack(site) for site in (start.site, stop.site, interval.site)]
            # To go on and time the wait as well shows that dispatch is timed on purpose.
            times_the_wait = any(
                later.event == stop.event
                and self._done[later.observation] > self._done[stop.observation]
                for later in (*onward[start], *onward[stop])
            )
            is_explained = any(start.observation <= i < stop.observation for i in blocked)
            if all(stacks) and not is_explained:
                exemption = "the wait for the result is timed too" if times_the_wait else None
                if self._sets_a_sleep(stacks[2][0]):
                    exemption = "the time sets how long to sleep"
                # A helper that only reads the clock is not the place to report.
                pairs = zip(stacks[0], stacks[1], strict=False)
                started, stopped = next(((a, b) for a, b in pairs if a != b), (None, stacks[1][0]))
                yield Timer(
                    started,
                    stopped,
                    graph.moment(interval),
                    range(start.event, stop.event),
                    self._done[start.observation],
                    self._done[stop.observation],
                    exemption=exemption,
                )

    def _sets_a_sleep(self, subtraction: Frame) -> bool:
        source, node = self._sources[subtraction.path], syntax_at(self._sources, subtraction)
        passed = (outer for route in (routes_of(source, node) if node else ()) for outer in route)
        return any(
            called_name(source, outer) in ("asyncio.sleep", "time.sleep") for outer in passed
        )

    def _magics(self) -> Iterator[Timer]:
        """What a notebook runs under `%time` or `%timeit`."""
        graph = self._graph
        paths = {stack[-1].path for stack in graph.stacks}
        timed = {(p, line): at for p in paths for line, at in _timed_lines(self._sources, p)}
        if not timed:
            return

        def magic_of(frames: Sequence[Frame]) -> Frame | None:
            return timed.get((frames[-1].path, frames[-1].line)) if frames else None

        waits: dict[Frame | None, int] = {}
        for position, seen in enumerate(graph.record.observations):
            if isinstance(seen, Wait | BlockedFunction):
                done = self._done[position + 1] if isinstance(seen, Wait) else len(self._events)
                magic = magic_of(graph.stack(seen.site))
                waits[magic] = max(done, waits.get(magic, 0))
        for magic, group in itertools.groupby(self._events, lambda event: magic_of(event.frames)):
            if magic:
                events = [event.event for event in group]
                witness = Moment(events[0], self._events[events[0]].frames)
                done = max(events[0], waits.get(magic, 0))
                span = range(events[0], events[-1] + 1)
                yield Timer(None, magic, witness, span, events[0], done, magic.function == "timeit")

    def _early_stop(self, timer: Timer) -> EarlyStop | None:
        """None unless a timer misses enough work to spoil it."""
        events = self._events
        late = range(max(timer.events.start, timer.done_at_stop), timer.events.stop)
        ran = (i for i in late if i not in self._only_compiled)
        pending = [i for i in ran if self._is_timed_work(events[i], timer.events.start)]
        if not pending:
            return None
        # Loops around the timer itself do not count.
        start, stop = timer.events.start, timer.events.stop
        cuts = [cut for cut in self._cuts if start < cut.first_event and cut.event <= stop]
        counts = self._graph.repeats(cuts)
        steps = sum(counts[i] for i in pending)
        sites = {events[i].site for i in pending}
        caught_up = [
            i for i in range(timer.done_at_start, timer.done_at_stop) if events[i].site in sites
        ]
        missed, whole = (
            sum(_cost(events[i]) * counts[i] for i in span) for span in (late, timer.events)
        )
        if (
            missed < SMALLEST_SHARE * whole
            or sum(counts[i] for i in caught_up if i >= start) >= steps
        ):
            return None
        exemption = timer.exemption
        if caught_up and caught_up[0] < start:
            exemption = STEADY
        elif missed == 0:
            exemption = "the program computes nothing, and so is there to time dispatch"
        elif steps > LONGEST_RUN_MISTIMED and self._is_chain(pending):
            exemption = "so many steps feed each other that the few still running hardly count"
        elif any(self._may_wait_when_skipped(cut) for cut in cuts if cut.event > late.start):
            exemption = "an iteration that the dry run skipped may wait"
        elif self._times_compilation(timer, pending):
            exemption = "it times a first call, which compiles"
        return EarlyStop(timer, events[pending[-1]], exemption)

    def _is_timed_work(self, event: Op, start: int) -> bool:
        """A program, a product of large arrays, or an operation on one that was there before the
        clock started. Other work may be the loading of data."""
        if event.calls_of(Initialisation):
            return False
        if event.runs_compiled_code or event.program in self._compiled:
            return True
        large = [value for value in event.inputs if value.type.size >= SMALLEST_EAGER_OPERAND]
        if len(large) > 1 and (event.function or event.primitive) in _PRODUCTS:
            return True
        was_there = any(_events_needed_for(value) <= start for value in large)
        return was_there and not event.traits.transfers

    def _is_chain(self, positions: Sequence[int]) -> bool:
        """Whether these feed each other, as the steps of training do and a benchmark's do not."""
        events = [self._events[position] for position in positions]
        results = {value for event in events for value in event.outputs}
        return any(results.intersection(event.inputs) for event in events)

    def _may_wait_when_skipped(self, cut: LoopCut) -> bool:
        loop = loop_of(self._sources, cut)
        source = self._sources[cut.loop.path]
        for branch in source.nodes_in(loop, ast.If) if loop else ():
            # To print the number of the iteration waits for nothing.
            harmless = {"print", *map(last_name, ast.walk(branch.test))}
            if any(name.id not in harmless for name in source.nodes_in(branch, ast.Name)):
                return True
        return False

    def _times_compilation(self, timer: Timer, pending: Sequence[int]) -> bool:
        """Compiling is not asynchronous, so a first call is timed rightly if that is the aim."""
        if timer.repeats or not self._first_calls.issuperset(pending):
            return False
        programs = {self._events[i].program for i in pending}
        runs_again = any(event.program in programs for event in self._events[timer.events.stop :])
        # Nobody wants the result of a call that stands as a statement.
        calls = (frame for i in pending for frame in self._events[i].frames[:1])
        statements = (statement_at(self._sources, call) for call in calls)
        return runs_again or all(isinstance(s, ast.Expr | None) for s in statements)

    @cached_property
    def _done(self) -> list[int]:
        """How many events are known to have finished, before each observation and after all."""
        done = [0]
        for seen in self._record.observations:
            finished = seen.event if isinstance(seen, Wait) else 0
            if isinstance(seen, Wait) and seen.variable is not None:
                finished = _events_needed_for(self._graph.array(seen.variable))
            done.append(max(done[-1], finished))
        return done


def _cost(event: Op) -> int:
    """Roughly, the elements that it computes."""
    if event.program:
        return int(event.params.get("length", 1)) * event.program.elements
    return sum(value.type.size for value in event.outputs)


def _events_needed_for(array: Value) -> int:
    return array.producer.event + 1 if array.producer else 0


def _timed_lines(sources: Sources, path: str) -> Iterator[tuple[int, Frame]]:
    """Each line under a magic that times it, and the magic's place, named as it is."""
    notebook = sources[path].notebook
    for cell in notebook.cells if notebook else ():
        for line, text in zip(cell.lines, cell.written, strict=False):
            if match := _TIMES_A_STATEMENT.match(text):
                magic = Frame(path, line, 0, line, len(text.encode()), match[2])
                yield from ((n, magic) for n in (cell.lines if match[1] else [line]))
