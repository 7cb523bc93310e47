"""Timed stretches of a run, and the work that is still under way when their clocks stop.

A device runs its work in order, so to wait for one result is to wait for all that came before.
"""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from jaxlint.analyses.certainty import Moment
from jaxlint.analyses.runs import Runs, loop_of, moment_of, repeats
from jaxlint.record import (
    AheadOfTime,
    BlockedFunction,
    Compilation,
    Equation,
    Frame,
    Initialisation,
    Interval,
    LoopCut,
    Record,
    Wait,
)
from jaxlint.source.file import last_name
from jaxlint.source.sources import Sources

# Dispatch blocks once 32 programs are in flight, so a much longer run is timed well enough.
LONGEST_RUN_MISTIMED = 128
SMALLEST_SHARE = 0.25
SMALLEST_EAGER_OPERAND = 1 << 16
_COPIES = ("convert_element_type", "copy", "device_put", "numpy.where", "stage", "target")
_PRODUCTS = ("_einsum", "dot", "dot_general", "matmul")
_TIMES_A_STATEMENT = re.compile(r"\s*%(%?)time(it)?\b")
_MEANT_FOR_THE_HOST = re.compile(r"dispatch|enqueue|launch|sleep", re.IGNORECASE)
_MEANT_FOR_COMPILING = re.compile(r"compil|warm|trac(e|ing)", re.IGNORECASE)


class Timer(NamedTuple):
    """`events` were dispatched while it ran. The `done` are how many had finished, at each end."""

    start: Frame | None
    stop: Frame
    witness: Moment
    events: range
    done_at_start: int
    done_at_stop: int
    # The lines that start, stop and read it.
    text: str


class EarlyStop(NamedTuple):
    timer: Timer
    # The last piece of work that it does not wait for.
    pending: Equation


class Timers:
    def __init__(self, record: Record, sources: Sources) -> None:
        self._record, self._sources, self._runs = record, sources, Runs(record)
        self._events = record.events.equations
        self._costs: dict[int, int] = {}

    def early_stops(self) -> Iterator[EarlyStop]:
        by_stack = defaultdict(list)
        for timer in (*self._clocks(), *self._magics()):
            by_stack[timer.stop, timer.witness.frames].append(timer)
        for timers in by_stack.values():
            early = [(timer, pending) for timer in timers if (pending := self._mistimed(timer))]
            # The first turn of a loop may be unlike the rest.
            if 2 * len(early) >= len(timers):
                timer, pending = early[0]
                yield EarlyStop(timer, self._events[pending[-1]])

    def _clocks(self) -> Iterator[Timer]:
        record = self._record
        intervals = record.observed(Interval)
        blocked = [i for i, o in enumerate(record.observations) if isinstance(o, BlockedFunction)]
        onward = defaultdict(list)
        for interval in intervals:
            onward[interval.start].append(interval.stop)
        for interval in intervals:
            start, stop = interval.start, interval.stop
            stacks = [record.sites[site].frames for site in (start.site, stop.site, interval.site)]
            # To go on and time the wait as well shows that dispatch is timed on purpose.
            times_the_wait = any(
                later.event == stop.event
                and self._done[later.observation] > self._done[stop.observation]
                for later in (*onward[start], *onward[stop])
            )
            is_explained = any(start.observation <= i < stop.observation for i in blocked)
            if all(stacks) and not (times_the_wait or is_explained):
                # A helper that only reads the clock is not the place to report.
                pairs = zip(stacks[0], stacks[1], strict=False)
                started, stopped = next(((a, b) for a, b in pairs if a != b), (None, stacks[1][0]))
                yield Timer(
                    started,
                    stopped,
                    moment_of(record, interval),
                    range(start.event, stop.event),
                    self._done[start.observation],
                    self._done[stop.observation],
                    "\n".join(self._sources[s[0].path].lines[s[0].line - 1] for s in stacks),
                )

    def _magics(self) -> Iterator[Timer]:
        """What a notebook runs under `%time` or `%timeit`."""
        record = self._record
        paths = {site.frames[-1].path for site in record.sites if site.frames}
        timed = {(p, line): at for p in paths for line, at in _timed_lines(self._sources, p)}
        if not timed:
            return

        def magic_of(site: int) -> Frame | None:
            frames = record.sites[site].frames
            return timed.get((frames[-1].path, frames[-1].line)) if frames else None

        waits: dict[Frame | None, int] = {}
        for position, seen in enumerate(record.observations):
            if isinstance(seen, Wait | BlockedFunction):
                done = self._done[position + 1] if isinstance(seen, Wait) else len(self._events)
                waits[magic_of(seen.site)] = max(done, waits.get(magic_of(seen.site), 0))
        positions = range(len(self._events))
        for magic, group in itertools.groupby(positions, lambda i: magic_of(self._events[i].site)):
            if magic:
                events = list(group)
                witness = Moment(events[0], record.sites[self._events[events[0]].site].frames)
                done = max(events[0], waits.get(magic, 0))
                span = range(events[0], events[-1] + 1)
                yield Timer(None, magic, witness, span, events[0], done, magic.function)

    def _mistimed(self, timer: Timer) -> list[int]:
        """The work that a timer misses, if that is enough to spoil it."""
        events = self._events
        late = range(max(timer.events.start, timer.done_at_stop), timer.events.stop)
        ran = (i for i in late if i not in self._only_compiled)
        pending = [i for i in ran if self._is_timed_work(events[i], timer.events.start)]
        if not pending or _MEANT_FOR_THE_HOST.search(timer.text):
            return []
        # Loops around the timer itself do not count.
        cuts = self._runs.cuts_within(timer.events)
        counts = repeats(cuts)
        steps = sum(counts[i] for i in pending)
        # In a steady loop, each turn may wait for the work of the one before.
        sites = {events[i].site for i in pending}
        caught_up = range(timer.done_at_start, timer.done_at_stop)
        if sum(counts[i] for i in caught_up if events[i].site in sites) >= steps:
            return []
        missed, whole = (
            sum(self._cost(events[i]) * counts[i] for i in span) for span in (late, timer.events)
        )
        is_excused = (
            missed == 0  # A program that computes nothing is there to time dispatch.
            or missed < SMALLEST_SHARE * whole
            or (steps > LONGEST_RUN_MISTIMED and self._is_chain(pending))
            or any(self._may_wait_when_skipped(cut) for cut in cuts if cut.event > late.start)
            or self._times_compilation(timer, pending)
        )
        return [] if is_excused else pending

    def _is_timed_work(self, event: Equation, start: int) -> bool:
        """A program, a product of large arrays, or an operation on one that was there before the
        clock started. Other work may be the loading of data."""
        record = self._record
        if any(isinstance(record.calls[call], Initialisation) for call in event.calls):
            return False
        if self._runs.is_program(event) or event.bodies in self._compiled:
            return True
        shapes = ((v, record.types[record.events.types[v]].shape) for v in event.inputs)
        large = [v for v, shape in shapes if math.prod(shape) >= SMALLEST_EAGER_OPERAND]
        if len(large) > 1 and event.params.get("name", event.primitive) in _PRODUCTS:
            return True
        was_there = any(self._runs.producers.get(variable, -1) < start for variable in large)
        return was_there and event.primitive not in _COPIES

    def _is_chain(self, positions: Sequence[int]) -> bool:
        """Whether these feed each other, as the steps of training do and a benchmark's do not."""
        events = [self._events[position] for position in positions]
        results = {variable for event in events for variable in event.outputs}
        return any(results.intersection(event.inputs) for event in events)

    def _may_wait_when_skipped(self, cut: LoopCut) -> bool:
        loop = loop_of(self._sources, cut)
        source = self._sources[cut.loop.path]
        for branch in source.nodes_in(loop, ast.If) if loop else ():
            # To print the number of the turn waits for nothing.
            harmless = {"print", *map(last_name, ast.walk(branch.test))}
            if any(name.id not in harmless for name in source.nodes_in(branch, ast.Name)):
                return True
        return False

    def _times_compilation(self, timer: Timer, pending: Sequence[int]) -> bool:
        """Compiling is not asynchronous, so a first call is timed rightly if that is the aim."""
        is_named_so = bool(_MEANT_FOR_COMPILING.search(timer.text))
        if "timeit" in timer.text and timer.start is None and not is_named_so:
            return False
        if not self._first_calls.issuperset(pending):
            return False
        programs = {self._events[i].bodies for i in pending}
        runs_again = any(event.bodies in programs for event in self._events[timer.events.stop :])
        return runs_again or is_named_so

    @cached_property
    def _only_compiled(self) -> set[int]:
        return {seen.event for seen in self._record.observed(AheadOfTime)}

    @cached_property
    def _first_calls(self) -> set[int]:
        return {compilation.event for compilation in self._record.observed(Compilation)}

    @cached_property
    def _compiled(self) -> set[tuple[int, ...]]:
        """With those of JAX's own functions that the project has jitted."""
        return {self._events[event].bodies for event in self._first_calls}

    @cached_property
    def _done(self) -> list[int]:
        """How many events are known to have finished, before each observation and after all."""
        done = [0]
        for seen in self._record.observations:
            finished = 0
            if isinstance(seen, Wait) and seen.variable is None:
                finished = seen.event
            elif isinstance(seen, Wait) and seen.variable is not None:
                finished = self._runs.producers.get(seen.variable, -1) + 1
            done.append(max(done[-1], finished))
        return done

    def _cost(self, equation: Equation, types: Sequence[int] | None = None) -> int:
        """Roughly, the elements that it computes."""
        record = self._record
        for index in equation.bodies:
            if index not in self._costs:
                body = record.bodies[index]
                self._costs[index] = sum(self._cost(e, body.types) for e in body.equations)
        if equation.bodies:
            length: int = equation.params.get("length", 1)
            return length * sum(self._costs[index] for index in equation.bodies)
        known = record.events.types if types is None else types
        return sum(math.prod(record.types[known[v]].shape) for v in equation.outputs)


def _timed_lines(sources: Sources, path: str) -> Iterator[tuple[int, Frame]]:
    """Each line under a magic that times it, and the magic's place, named by its text."""
    notebook = sources[path].notebook
    for cell in notebook.cells if notebook else ():
        for line, text in zip(cell.lines, cell.written, strict=False):
            if match := _TIMES_A_STATEMENT.match(text):
                magic = Frame(path, line, 0, line, len(text.encode()), text)
                yield from ((n, magic) for n in (cell.lines if match[1] else [line]))
