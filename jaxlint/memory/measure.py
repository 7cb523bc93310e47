"""Dry-run files with the compiler's figures, and gather a report for each."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from jaxlint import status
from jaxlint.analyses.certainty import guess_behind
from jaxlint.analyses.memory.advice import advise
from jaxlint.analyses.memory.footprints import Footprint, footprints
from jaxlint.analyses.memory.timeline import Buffer
from jaxlint.engine import Options
from jaxlint.engine.survey import Survey
from jaxlint.errors import JaxlintError
from jaxlint.graph import Graph
from jaxlint.memory.fitting import largest_that_fits
from jaxlint.memory.model import Advice, Attribution, BufferReport, FileReport, Fit, Section
from jaxlint.plan import FilePlan
from jaxlint.record import Job, Outcome, Record, Variation
from jaxlint.runner import obstacles
from jaxlint.runner.workers import Workers
from jaxlint.source.sources import Sources

FIRST_SIZE_TO_TRY = 8


@dataclass(frozen=True)
class Request:
    """These take precedence over a project's settings."""

    devices: int | None = None
    budget: int | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)
    # The named size to find the largest value of, and what that must be a multiple of.
    fit: str | None = None
    multiple_of: int = 1
    # How many buffers to list for each peak.
    top: int = 10


def measure(
    paths: Sequence[str], options: Options, request: Request
) -> tuple[list[FileReport], Sources]:
    if obstacle := obstacles.of_platform():
        raise JaxlintError(obstacle)
    survey = Survey(paths, options)
    reports: list[FileReport] = []
    with Workers() as workers:
        for python, plans in survey.runs_by_interpreter().items():
            files = [_File(plan, python, workers, survey.sources, request) for plan in plans]
            if request.fit:
                files = [file for file in files if file.has_size(request.fit)]
            outcomes = workers.run(python, [file.job for file in files])
            reports += [files[position].report(outcome) for position, outcome in outcomes]
    if request.fit and not reports:
        raise JaxlintError(f"no declared or annotated target has a size named `{request.fit}`")
    for name in request.sizes:
        if not any(_mentions_size(plan, name) for plan in survey.plans):
            raise JaxlintError(f"no target, annotation or setting uses a size named `{name}`")
    reports += _not_run(survey.plans, {report.path for report in reports}, bool(request.fit))
    return sorted(reports, key=lambda report: report.path), survey.sources


def _mentions_size(plan: FilePlan, name: str) -> bool:
    stated = (*plan.settings.returns.values(), *(plan.job.declared if plan.job else ()))
    return _has_word(name, (*stated, plan.source.text))


def _has_word(word: str, texts: Sequence[str]) -> bool:
    return any(re.search(rf"\b{re.escape(word)}\b", text) for text in texts)


def _not_run(plans: Sequence[FilePlan], run: set[str], is_fitting: bool) -> Iterator[FileReport]:
    for plan in plans:
        if plan.source.display_path not in run and not (is_fitting and plan.job):
            result = status.result_without_run(plan, None)
            yield FileReport(result.path, result.status, result.reason, result.suggestion)


class _File:
    def __init__(
        self, plan: FilePlan, python: str, workers: Workers, sources: Sources, request: Request
    ) -> None:
        assert plan.job is not None
        self._plan, self._python, self._workers = plan, python, workers
        self._sources, self._request = sources, request
        self._budget = request.budget or plan.settings.memory_budget or None
        sizes = {**plan.job.sizes, **request.sizes}
        if request.fit:
            if self._budget is None:
                raise JaxlintError("--fit needs a budget: pass --budget, or set memory-budget")
            sizes.setdefault(request.fit, FIRST_SIZE_TO_TRY * request.multiple_of)
        devices = {"JAX_NUM_CPU_DEVICES": str(request.devices)} if request.devices else {}
        self.job = dataclasses.replace(
            plan.job.varied(Variation(measure=True)),
            sizes=sizes,
            environment={**plan.job.environment, **devices},
        )

    def has_size(self, name: str) -> bool:
        texts = (*self.job.declared, self._plan.source.text if self.job.annotated else "")
        return _has_word(name, texts)

    def report(self, outcome: Outcome) -> FileReport:
        path, fit = self._plan.source.display_path, None
        if outcome.unconfined:
            raise JaxlintError(obstacles.unconfined(outcome.unconfined))
        if failure := self._workers.self_test_failures.get(self._python):
            raise JaxlintError(obstacles.failed_self_test(failure))
        record = outcome.record
        if record is None:
            return FileReport(path, "error", outcome.failure)
        if name := self._request.fit:
            fit, record = self._fit(name, record)
        result = status.result_of_run(self._plan, self._sources, (record, None), None, ())
        graph = Graph(record)
        found = sorted(
            self._footprints(graph), key=lambda footprint: (-footprint.total, -footprint.peak)
        )
        sections = [self._section(graph, footprint, footprint is found[0]) for footprint in found]
        return FileReport(
            path,
            result.status,
            result.reason,
            result.suggestion,
            self._budget,
            sections,
            fit,
            incomplete=any(entry.stop or entry.unknown_sizes for entry in record.entries),
        )

    def _footprints(self, graph: Graph) -> list[Footprint]:
        """A script takes no notice of named sizes, so only targets count towards a fit."""
        found = footprints(graph)
        return [f for f in found if f.entry.evidence != "observed"] if self._request.fit else found

    def _fit(self, name: str, record: Record) -> tuple[Fit, Record]:
        """Also makes the answer this file's size, and returns the record at it."""
        assert self._budget is not None
        start = self.job.sizes[name]
        outcomes = {start: Outcome(record)}

        def job_at(size: int) -> Job:
            return dataclasses.replace(self.job, sizes={**self.job.sizes, name: size})

        def totals_at(sizes: Sequence[int]) -> list[int]:
            new = [size for size in sizes if size not in outcomes]
            fresh = self._workers.run_all(self._python, list(map(job_at, new)))
            outcomes.update(zip(new, fresh, strict=True))
            return [self._total_of_targets(outcomes[size], f"{name} = {size}") for size in sizes]

        fit = largest_that_fits(name, totals_at, self._budget, start, self._request.multiple_of)
        self.job = job_at(size := fit.value or fit.next_value)
        return fit, outcomes[size].record or record

    def _total_of_targets(self, outcome: Outcome, size: str) -> int:
        entries = outcome.record.entries[1:] if outcome.record else ()
        found = self._footprints(Graph(outcome.record)) if outcome.record else []
        hint = "If the size must be a multiple of something, pass --multiple-of"
        problems = [
            outcome.failure,
            *(f"`{e.label}` stopped: {e.stop.cause}. {hint}" for e in entries if e.stop),
            *(f"give `{n}` a value with --size" for e in entries for n in e.unknown_sizes),
            None if found else "no target ran",
        ]
        if problem := next(filter(None, problems), None):
            raise JaxlintError(f"{self._plan.source.display_path}, with {size}: {problem}")
        return max(footprint.total for footprint in found)

    def _section(self, graph: Graph, footprint: Footprint, is_worst: bool) -> Section:
        timeline, compiled = footprint.timeline, footprint.compiled
        is_compiled = compiled is not None and not footprint.is_estimate
        alike = Counter(describe(self._sources, buffer) for buffer in timeline.at_peak)
        counted = (dataclasses.replace(buffer, count=count) for buffer, count in alike.items())
        buffers = sorted(counted, key=lambda b: -b.count * b.bytes)[: self._request.top]
        return Section(
            "program" if compiled else "eager",
            footprint.name,
            self._sources.locate(footprint.stack[0]) if footprint.stack else None,
            footprint.entry.evidence,
            basis="compiled" if is_compiled else "liveness",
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
            attribution=Attribution(max(timeline.totals), buffers, len(timeline.at_peak)),
            caveats=list(self._caveats(graph, footprint)),
            advice=self._advice(graph, footprint) if is_worst else None,
            timeline=timeline,
        )

    def _caveats(self, graph: Graph, footprint: Footprint) -> Iterator[str]:
        if footprint.compiled and footprint.compiled.failure:
            yield f"the temporaries are an estimate, with no compiler: {footprint.compiled.failure}"
        if guess := guess_behind(graph.record, footprint.ops[-1]):
            place = self._sources.locate(guess.at).without_column
            yield f"it follows from a made-up value at {place}"

    def _advice(self, graph: Graph, footprint: Footprint) -> Advice | None:
        if self._budget is None or footprint.total <= self._budget:
            return None
        rerun = partial(self._workers.rerun, self._python, self.job)
        text, trial = advise(graph, self._sources, rerun, footprint, self._budget)
        return Advice(text, trial.before, trial.after, trial.extra_flops) if trial else Advice(text)


def describe(sources: Sources, buffer: Buffer) -> BufferReport:
    dtype, shape = (buffer.type.dtype, buffer.type.shape) if buffer.type else (None, None)
    location = sources.locate(buffer.frames[0]) if buffer.frames else None
    return BufferReport(
        buffer.nbytes, dtype, shape, buffer.role, buffer.part, buffer.name, location
    )
