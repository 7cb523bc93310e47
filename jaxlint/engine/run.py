"""One run over surveyed files: dry-run them, review what that shows, and account for each."""

from __future__ import annotations

import contextlib
import importlib
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from jaxlint import status
from jaxlint.cache import Cache
from jaxlint.config import Settings
from jaxlint.engine import hook
from jaxlint.engine.file_run import FileRun, judged
from jaxlint.engine.options import Progress
from jaxlint.engine.survey import Survey
from jaxlint.findings import FileResult, Report
from jaxlint.limits import PastLimit
from jaxlint.phrases import first_and_more
from jaxlint.plan import FilePlan
from jaxlint.review import Review
from jaxlint.runner import obstacles
from jaxlint.source.file import SourceFile

if TYPE_CHECKING:
    from jaxlint.judge import Judge
    from jaxlint.record import Outcome
    from jaxlint.runner.workers import Workers


class Run:
    def __init__(
        self,
        survey: Survey,
        workers: Workers | None,
        cache: Cache | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Without `workers`, no project code runs."""
        self._survey, self._workers, self._cache = survey, workers, cache
        self._progress = progress or (lambda done, total: None)
        self._report, self._review = Report(), Review(survey.sources, survey.requested)
        self._runs: dict[str, FileRun] = {}
        self._sources_checked = False
        # What the workers looked at. None if some result is not to be kept.
        self._signatures: set[tuple[str, str]] | None = set()

    @cached_property
    def _judge(self) -> Judge:
        from jaxlint.judge import Judge  # Imports the rules, which can wait for the worker.

        return Judge(self._survey.sources)

    def report(self) -> Report:
        report, survey = self._report, self._survey
        why_not_run = None
        if not (survey.options.execute and self._workers):
            why_not_run = "--no-exec was given"
        elif obstacle := obstacles.of_platform():
            why_not_run = "this platform cannot run the dry run"
            report.errors.append(obstacle)
        else:
            self._dry_run(self._workers)
        self._check_sources()
        for path, run in self._runs.items():
            report.notices += run.notices
            report.errors += run.errors
            for verdict in run.verdicts:
                self._review.include(verdict, anywhere=path in survey.requested)
        self._account_for_files(why_not_run)
        self._review.fill(report, survey.plans)
        if survey.options.use_baseline:
            from jaxlint import baseline

            given = (report, survey.plans, survey.named_projects, survey.inputs)
            if survey.options.write_baseline:
                baseline.write(*given, self._review.coverage)
            else:
                baseline.apply(*given)
        report.notices, report.errors = sorted(set(report.notices)), sorted(set(report.errors))
        if self._cache and self._signatures is not None and not report.errors:
            signatures = self._signatures.union(survey.inputs.signatures.items())
            report.grounds = (signatures, survey.lookups.answers)
        return report

    def _account_for_files(self, why_not_run: str | None) -> None:
        report, untraced = self._report, []
        reached = {path for run in self._runs.values() for path in run.reached}
        for plan in sorted(self._survey.plans, key=lambda plan: plan.source.display_path):
            source, run = plan.source, self._runs.get(str(plan.source.path))
            if isinstance(source.problem, OSError):
                report.errors.append(f"{source.display_path}: {source.problem.strerror}")
            report.notices += plan.problems
            result = run.result if run else status.result_without_run(plan, why_not_run)
            report.files.append(result := status.credit_other_runs(result, plan, reached))
            if plan.settings.require_traced and result.status not in ("traced", "skipped"):
                untraced.append(result.path)
        if untraced:
            files = first_and_more(untraced)
            report.errors.append(f"tracing is required, and is incomplete for {files}")
        lacking = {path for path, run in self._runs.items() if run.lacks_packages}
        plans = self._survey.plans + self._survey.entry_points
        unchecked = [plan for plan in plans if str(plan.source.path) in lacking]
        report.errors += hook.errors(unchecked, self._survey.inputs)

    def _check_sources(self) -> None:
        if self._sources_checked:
            return
        self._sources_checked = True
        files: defaultdict[Settings, list[SourceFile]] = defaultdict(list)
        for plan in self._survey.plans + self._survey.entry_points:
            if plan.uses_jax and not plan.source.problem and not plan.source.is_test:
                files[plan.settings].append(plan.source)
        for settings, project_files in files.items():
            verdict = self._judge.of_sources(project_files, settings)
            self._report.notices += verdict.failed_rules
            self._review.include(verdict)

    def _dry_run(self, workers: Workers) -> None:
        stale = {
            python: [plan for plan in plans if not self._recall(plan, python)]
            for python, plans in self._survey.runs_by_interpreter().items()
        }
        total = len(self._runs) + sum(map(len, stale.values()))
        for python, plans in ((python, plans) for python, plans in stale.items() if plans):
            jobs = [plan.job for plan in plans if plan.job]
            with contextlib.closing(workers.run(python, jobs)) as outcomes:
                self._progress(len(self._runs), total)
                importlib.import_module("networkx")  # While the worker imports JAX.
                self._check_sources()
                for position, outcome in outcomes:
                    self._conclude(plans[position], outcome, workers, python)
                    self._progress(len(self._runs), total)

    def _recall(self, plan: FilePlan, python: str) -> bool:
        key, inputs = _key(plan, python), self._survey.inputs
        if run := self._cache and self._cache.load(key, FileRun, inputs):
            self._runs[str(plan.source.path)] = run
        return bool(run)

    def _conclude(self, plan: FilePlan, outcome: Outcome, workers: Workers, python: str) -> None:
        path, inputs = str(plan.source.path), self._survey.inputs
        try:
            run = judged(outcome, plan, self._judge, workers, python)
        except PastLimit as limit:
            run = FileRun(status.refusal(plan, limit))
        except Exception as error:
            reason = f"jaxlint failed to read its trace ({error!r})"
            run = FileRun(FileResult(plan.source.display_path, "error", reason))
            outcome.record = None
        self._runs[path] = run
        if outcome.record and self._survey.options.keep_records:
            self._report.records[path] = outcome.record
            self._report.paths_read.update(name for name, _ in outcome.inputs or ())
        if not (self._cache and outcome.record and outcome.inputs):
            self._signatures = None
            return
        # Both this process and the worker read the sources, and they must have seen the same.
        here = (name for name, _ in outcome.inputs if name[0] == "$" or name in inputs.signatures)
        signatures = {(name, inputs.note(name)) for name in (path, python, *here)}
        signatures.update(pair for pair in outcome.inputs if pair[0][0] != "$")
        self._cache.store(_key(plan, python), run, signatures)
        if self._signatures is not None:
            self._signatures |= signatures


def _key(plan: FilePlan, python: str) -> object:
    return "file", plan.job, plan.settings, python
