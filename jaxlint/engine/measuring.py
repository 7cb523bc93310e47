"""The report on one file that was dry-run with the compiler's figures."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from jaxlint.engine import status
from jaxlint.engine.checking import stops_that_count
from jaxlint.engine.dry_runs import DryRun
from jaxlint.engine.fitting import (
    LONGEST_LEAP,
    LONGEST_LEAP_OF_A_SCRIPT,
    at_sizes,
    largest_that_fits,
    takes_size,
)
from jaxlint.errors import JaxlintError
from jaxlint.graph import Graph
from jaxlint.memory.advice import advise
from jaxlint.memory.budgets import budget_of, notes_on
from jaxlint.memory.doubts import Doubt, doubts, loops_left_early
from jaxlint.memory.eager_arrays import SKIPPED
from jaxlint.memory.footprints import Footprint, footprints
from jaxlint.memory.model import (
    Advice,
    Attribution,
    Basis,
    BufferReport,
    CollectiveReport,
    DoubtReport,
    FileReport,
    Fit,
    LineReport,
    Section,
)
from jaxlint.memory.sharding import split_of, transfers
from jaxlint.memory.timeline import Buffer, SourceLine
from jaxlint.shared.record import Compiled, Entry, Frame, Guess, Job, Outcome, Record, Stop
from jaxlint.shared.units import format_bytes
from jaxlint.source.sources import Sources

LONGEST_CODE = 72


@dataclass(frozen=True)
class Request:
    """These take precedence over a project's settings."""

    budget: int | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)
    # The named size to find the largest value of, and what that must be a multiple of.
    fit: str | None = None
    multiple_of: int = 1
    # How many buffers to list for each peak.
    top: int = 10


class MeasuredFile:
    def __init__(self, run: DryRun, sources: Sources, request: Request) -> None:
        self.run, self._plan, self._sources, self._request = run, run.plan, sources, request
        given = request.budget or run.plan.settings.memory_budget
        self._budget = budget_of(run.outcome.record, given)
        # A script takes no notice of a size that is not among its arguments.
        is_argument = run.plan.job and request.fit and takes_size(run.plan.job, request.fit)
        self._only_targets = bool(request.fit) and not is_argument
        self._ranked: list[tuple[Graph, Footprint]] = []

    @property
    def paths_reached(self) -> set[str]:
        return {path for graph in dict(self._ranked) for path in graph.paths}

    def advice(self) -> Advice:
        """For the highest peak of a report that is over its budget."""
        assert self._budget is not None
        graph, footprint = self._ranked[0]
        can_rerun = graph.record is self.run.outcome.record
        rerun = partial(self.run.rerun, graph.record) if can_rerun else None
        text, trial = advise(graph, self._sources, rerun, footprint, self._budget)
        return Advice(text, trial.before, trial.after, trial.extra_flops) if trial else Advice(text)

    def report(self) -> FileReport:
        path = self._plan.source.display_path
        if obstacle := self.run.unconfined or self.run.unsupported_jax:
            raise JaxlintError(obstacle)
        if self.run.outcome.record is None:
            return FileReport(path, "error", self.run.outcome.failure)
        fit = self._fit(self._request.fit) if self._request.fit else None
        outcome = self.run.outcome
        assert outcome.record is not None
        stops = self._stops_that_count(outcome.record, outcome.other_ways)
        result = status.result_of_run(self._plan, self._sources, outcome, stops)
        found = {graph: self._footprints(graph) for graph in _graphs(outcome)}
        return FileReport(
            path,
            result.status,
            result.reason,
            result.suggestion,
            self._budget,
            self._sections(found),
            fit,
            [
                DoubtReport(doubt.reason, self._sources.locate(doubt.at) if doubt.at else None)
                for doubt in dict.fromkeys(self._doubts(stops, found))
            ],
            launch=result.launch,
            accelerator=self.run.job.accelerator,
            notes=list(notes_on(outcome.record, list(chain(*found.values())), self._budget)),
        )

    def _stops_that_count(self, record: Record, other_ways: Sequence[Record]) -> list[Stop]:
        """Those that left JAX work untraced. What the script leaves has no bearing on a fit."""
        left = stops_that_count(record, self._sources, self._plan.settings, other_ways)
        stops = [stop for stop, _ in left]
        if self._only_targets:
            start = self._first_event(record)
            own = (stop for stop in stops if stop.event is None or stop.event >= start)
            stops = [stop for stop in own if stop.at is None or stop.at != _script_end(record)]
        return stops + [e.stop for e in record.entries if e.stop and e.evidence == "annotated"]

    def _first_event(self, record: Record) -> int:
        return record.entries[1].start if self._only_targets else 0

    def _doubts(self, stops: list[Stop], found: Mapping[Graph, list[Footprint]]) -> Iterator[Doubt]:
        yield from (Doubt(f"JAX work was not traced: {stop.cause}", stop.at) for stop in stops)
        for _, cell in self._plan.source.syntax_errors():
            yield Doubt(f"cell {cell} does not parse", None)
        for graph, parts in found.items():
            for entry in graph.record.entries:
                for name in entry.unknown_sizes:
                    yield Doubt(f"`{entry.label}` needs a value for `{name}`: pass --size", None)
            if not (stops or self._only_targets):
                yield from loops_left_early(graph, self._sources)
            yield from doubts(graph, parts, self._budget, self._first_event(graph.record))

    def _sections(self, found: Mapping[Graph, list[Footprint]]) -> list[Section]:
        """Each appears once, at its worst, whatever the shapes and places it was called with."""
        self._ranked = sorted(
            ((graph, footprint) for graph, parts in found.items() for footprint in parts),
            key=lambda pair: (bool(pair[1].guess), -pair[1].certain, -pair[1].total, -pair[1].peak),
        )
        worst: dict[Hashable, tuple[Graph, Footprint]] = {}
        for graph, footprint in self._ranked:
            place = footprint.definition or footprint.stack[:1]
            # A function's gradient goes by the same name.
            is_gradient = any(op.backward for op in footprint.all_ops())
            identity = (footprint.name, place, is_gradient, bool(footprint.guess))
            worst.setdefault(identity, (graph, footprint))
        return [self._section(*pair) for pair in worst.values()]

    def _footprints(self, graph: Graph) -> list[Footprint]:
        found = footprints(graph)
        return [f for f in found if f.entry.evidence != "observed" or not self._only_targets]

    def _fit(self, name: str) -> Fit:
        """Also makes the run at the size found this file's run."""
        assert self._budget is not None and self._plan.job is not None
        run, start, step = self.run, self.run.job.sizes[name], self._request.multiple_of
        template = dataclasses.replace(run.job, arguments=self._plan.job.arguments)
        outcomes = {start: run.outcome}

        def job_at(size: int) -> Job:
            return at_sizes(template, {**template.sizes, name: size})

        def totals_at(sizes: Sequence[int]) -> list[int]:
            new = [size for size in sizes if size not in outcomes]
            fresh = run.workers.run_all(run.python, list(map(job_at, new)))
            outcomes.update(zip(new, fresh, strict=True))
            return [self._total_of_trial(outcomes[size], f"{name} = {size}") for size in sizes]

        leap = LONGEST_LEAP if self._only_targets else LONGEST_LEAP_OF_A_SCRIPT
        fit = largest_that_fits(name, totals_at, self._budget, start, step, leap)
        size = fit.value or fit.next_value
        self.run = dataclasses.replace(run, job=job_at(size), outcome=outcomes[size])
        return fit

    def _total_of_trial(self, outcome: Outcome, size: str) -> int:
        """Raises `JaxlintError` unless the run shows which side of the budget it is on."""
        record = outcome.record
        stops: list[tuple[str, Stop]] = []
        entries: Sequence[Entry] = ()
        found = [footprint for graph in _graphs(outcome) for footprint in self._footprints(graph)]
        total = max((footprint.certain for footprint in found), default=0)
        if record and self._only_targets:
            entries = record.entries[1:]
            stops = [(f"`{entry.label}`", entry.stop) for entry in entries if entry.stop]
        elif record and record.entries[0].stop and total <= (self._budget or 0):
            counted = self._stops_that_count(record, outcome.other_ways)
            stops = [("it", stop) for stop in counted if stop is record.entries[0].stop]
        hint = "If the size must be a multiple of something, pass --multiple-of"
        problems = [
            outcome.failure,
            *(f"{what} stopped: {stop.cause}. {hint}" for what, stop in stops),
            *(f"give `{n}` a value with --size" for e in entries for n in e.unknown_sizes),
            *(self._after_guess(footprint.guess) for footprint in found if footprint.guess),
            None if found else "no JAX code ran",
        ]
        if problem := next(filter(None, problems), None):
            raise JaxlintError(f"{self._plan.source.display_path}, with {size}: {problem}")
        return total

    def _section(self, graph: Graph, footprint: Footprint) -> Section:
        timeline, compiled = footprint.timeline, footprint.compiled
        is_compiled = compiled is not None and not footprint.is_estimate
        alike = Counter[BufferReport]()
        # A pile has thousands that differ only in when they were made.
        timeless = (dataclasses.replace(buffer, first=0, last=0) for buffer in timeline.at_peak)
        for buffer, count in Counter(timeless).items():
            alike[describe(self._sources, buffer)] += count
        counted = (dataclasses.replace(buffer, count=count) for buffer, count in alike.items())
        buffers = sorted(counted, key=lambda b: -b.count * b.bytes)[: self._request.top]
        basis: Basis = "compiled" if is_compiled else "liveness"
        return Section(
            "program" if compiled else "eager",
            footprint.name,
            self._sources.locate(footprint.stack[0]) if footprint.stack else None,
            footprint.entry.evidence,
            basis=basis,
            backend=footprint.backend,
            devices=footprint.devices,
            total=footprint.total,
            peak=footprint.peak,
            arguments=footprint.arguments,
            results=footprint.results,
            reused=footprint.reused,
            temporaries=footprint.temporaries,
            constants=footprint.constants,
            held=footprint.held,
            at_least=footprint.certain,
            is_guessed=footprint.guess is not None,
            attribution=Attribution(max(timeline.totals), buffers, len(timeline.at_peak), basis),
            caveats=list(self._caveats(footprint)),
            roles=timeline.groups_at_peak(footprint.total),
            lines=list(map(self._line, timeline.lines_at_peak())),
            definition=self._sources.locate(footprint.definition) if footprint.definition else None,
            is_counted=footprint.is_counted,
            advice=None,
            timeline=timeline,
            compiler=footprint.compiler,
            collectives=list(self._collectives(graph, compiled)) if compiled else [],
        )

    def _collectives(self, graph: Graph, compiled: Compiled) -> Iterator[CollectiveReport]:
        for moved, nbytes, runs in transfers(graph, compiled):
            at = self._sources.locate(moved.at) if moved.at else None
            yield CollectiveReport(
                moved.kind, moved.axes, nbytes, runs, at, moved.is_asked_for, moved.is_exact
            )

    def _line(self, line: SourceLine) -> LineReport:
        at = self._sources.locate(line.at)
        code = "".join(self._sources[line.at.path].lines_as_written(at.cell)[at.line - 1 : at.line])
        code = code.strip()
        shown = code if len(code) <= LONGEST_CODE else code[: LONGEST_CODE - 3] + "..."
        return LineReport(at, line.nbytes, shown)

    def _caveats(self, footprint: Footprint) -> Iterator[str]:
        compiled = footprint.compiled
        if compiled and compiled.failure:
            yield f"of the temporaries, only what scans stack is counted: {compiled.failure}"
        if compiled and compiled.rematerialised:
            saved = format_bytes(compiled.rematerialised)
            yield f"XLA recomputes some values by itself, which saves {saved}"
        if footprint.guess:
            yield self._after_guess(footprint.guess)
        if piled := sum(b.nbytes for b in footprint.timeline.at_peak if b.name == SKIPPED):
            size = format_bytes(piled)
            yield f"{size} is what skipped iterations keep, at the rate of those that ran"

    def _after_guess(self, guess: Guess) -> str:
        return f"it follows from a made-up value at {self._sources.locate(guess.at).without_column}"


def _script_end(record: Record) -> Frame | None:
    stop = record.entries[0].stop
    return stop.at if stop else None


def _graphs(outcome: Outcome) -> list[Graph]:
    return [Graph(record) for record in (outcome.record, *outcome.other_ways) if record]


def describe(sources: Sources, buffer: Buffer) -> BufferReport:
    dtype, (shape, whole, spec) = buffer.type.dtype if buffer.type else None, split_of(buffer)
    location = sources.locate(buffer.frames[0]) if buffer.frames else None
    facts = (buffer.nbytes, dtype, shape, buffer.role, buffer.part, buffer.name, location)
    return BufferReport(*facts, 1, buffer.argument, buffer.output, whole, spec)
