"""From paths to a memory report for each file: first the figures, and then the advice."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlint.engine import status
from jaxlint.engine.cache import Signatures
from jaxlint.engine.dry_runs import dry_runs
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.fitting import at_sizes, takes_size
from jaxlint.engine.measuring import MeasuredFile, Request
from jaxlint.engine.options import Options, Progress
from jaxlint.engine.run_plan import RunPlan
from jaxlint.errors import JaxlintError
from jaxlint.memory.model import DoubtReport, FileReport
from jaxlint.runner import obstacles
from jaxlint.runner.workers import Workers
from jaxlint.shared.dependencies import VARIABLE
from jaxlint.shared.record import Job, Variation

FIRST_SIZE_TO_TRY = 8


class MemoryRun:
    def __init__(
        self, paths: Sequence[str | Path], options: Options, request: Request, workers: Workers
    ) -> None:
        if obstacle := obstacles.of_platform():
            raise JaxlintError(obstacle)
        self.plan, self.request, self._workers = RunPlan(paths, options), request, workers
        self._files: dict[str, MeasuredFile] = {}

    def check(self) -> None:
        """Raises `JaxlintError` for a size that nothing uses."""
        plans, fit = self.plan.with_entry_points, self.request.fit
        if fit and not any(plan.job and self._job(plan, plan.job) for plan in plans):
            hint = f"to vary an argument of a script, write `{{{fit}}}` in it"
            raise JaxlintError(f"no declared or annotated target has a size named `{fit}`; {hint}")
        for name in self.request.sizes:
            if not any(_mentions_size(plan, name) for plan in plans):
                raise JaxlintError(f"no target, annotation or setting uses a size named `{name}`")

    def reports(self, progress: Progress | None = None) -> list[FileReport]:
        reports = {}
        for run in dry_runs(self.plan, self._workers, self._job, progress=progress):
            file = MeasuredFile(run, self.plan.sources, self.request)
            report = file.report()
            self._files[report.path], reports[report.path] = file, report
        for plan in self.plan.plans:
            if plan.source.display_path not in reports and not (self.request.fit and plan.job):
                result = status.result_without_run(plan, None)
                facts = (result.status, result.reason, result.suggestion)
                reports[result.path] = FileReport(result.path, *facts)
        return [reports[path] for path in sorted(reports)]

    def with_named_files_in_doubt(
        self, reports: Sequence[FileReport], paths: Sequence[str]
    ) -> Iterator[FileReport]:
        """A folder may have libraries in it. A file that was asked for by name needs a figure."""
        unreached = {os.path.realpath(path) for path in paths}
        unreached.difference_update(*(file.paths_reached for file in self._files.values()))
        for report in reports:
            is_silent = not (report.sections or report.problems or report.status == "skipped")
            if is_silent and os.path.realpath(report.path) in unreached:
                doubt = DoubtReport("none of its JAX code ran at known shapes", None)
                report = dataclasses.replace(report, doubts=[doubt])
            yield report

    def with_advice(
        self, reports: Sequence[FileReport], progress: Progress | None = None
    ) -> list[FileReport]:
        over = [report for report in reports if report.fits is False]
        advised = {}
        for done, report in enumerate(over):
            if progress:
                progress(done, len(over))
            first, *others = report.sections
            first = dataclasses.replace(first, advice=self._files[report.path].advice())
            advised[report.path] = dataclasses.replace(report, sections=[first, *others])
        return [advised.get(report.path, report) for report in reports]

    def signatures(self) -> Signatures | None:
        """All that the reports depend on. None if that is not known."""
        own, found = self.plan.dependencies, set[tuple[str, str]]()
        for run in (file.run for file in self._files.values()):
            if not (seen := run.outcome.dependencies):
                return None
            found.update((n, own.note(n) if n[0] == VARIABLE else then) for n, then in seen)
        return found.union(own.signatures.items())

    def _job(self, plan: FilePlan, job: Job, _python: str = "") -> Job | None:
        """None if the file has no use for the size that is to be fitted."""
        request = self.request
        sizes = {**job.sizes, **request.sizes}
        if request.fit:
            if not (request.budget or plan.settings.memory_budget or job.accelerator):
                raise JaxlintError("--fit needs a budget: pass --budget or --accelerator")
            targets = (*job.declared, plan.source.text if job.annotated else "")
            if not (takes_size(job, request.fit) or _has_word(request.fit, targets)):
                return None
            sizes.setdefault(request.fit, FIRST_SIZE_TO_TRY * request.multiple_of)
        return at_sizes(job, sizes).varied(Variation(measure=True))


def _mentions_size(plan: FilePlan, name: str) -> bool:
    stated = (*plan.settings.returns.values(), *(plan.job.declared if plan.job else ()))
    is_argument = plan.job is not None and takes_size(plan.job, name)
    return is_argument or _has_word(name, (*stated, plan.source.text))


def _has_word(word: str, texts: Sequence[str]) -> bool:
    return any(re.search(rf"\b{re.escape(word)}\b", text) for text in texts)
