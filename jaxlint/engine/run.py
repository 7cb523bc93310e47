"""One run over surveyed files: dry-run them, review what that shows, and account for each."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from jaxlint import status
from jaxlint.cache import Cache
from jaxlint.config import Settings
from jaxlint.engine.options import Progress
from jaxlint.engine.survey import Survey
from jaxlint.findings import FileResult, Report
from jaxlint.limits import PastLimit
from jaxlint.plan import FilePlan
from jaxlint.review import Review, Verdict
from jaxlint.runner.interpreter import is_last_resort
from jaxlint.source.file import SourceFile

if TYPE_CHECKING:
    from jaxlint.judge import Judge
    from jaxlint.record import Outcome
    from jaxlint.runner.workers import Workers

NO_ENVIRONMENT = (
    "the project's environment was not found, and without it {} could not be checked. Make it at "
    "`.venv` in the project's root, activate it before you commit, or set `python` in "
    "[tool.jaxlint]. Where there is none, use the hook `jaxlint-no-exec`"
)
FALLBACK = (
    "the dry run does not work with this JAX ({}), so scripts were not run, and only declared and "
    "annotated targets were traced"
)
NO_COLUMNS = (
    "{} does not say which expression of a line is running, as Python 3.11 and later do. Rules "
    "that need to know, such as those on `where` and on broadcasts, find nothing with it"
)


@dataclasses.dataclass(frozen=True)
class _FileRun:
    """All that is kept of one file's dry run."""

    result: FileResult
    verdicts: tuple[Verdict, ...] = ()
    # The other files whose functions it reached.
    reached: frozenset[str] = frozenset()
    lacks_packages: bool = False
    notices: tuple[str, ...] = ()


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
        self._runs: dict[str, _FileRun] = {}
        self._sources_checked = False
        # What the workers looked at. None if some result is not to be kept.
        self.signatures: set[tuple[str, str]] | None = set()

    @cached_property
    def _judge(self) -> Judge:
        from jaxlint.judge import Judge  # Imports the rules, which can wait for the worker.

        return Judge(self._survey.sources)

    def report(self) -> Report:
        report, survey = self._report, self._survey
        why_not_run = None
        if not (survey.options.execute and self._workers):
            why_not_run = "--no-exec was given"
        elif not hasattr(os, "fork"):
            why_not_run = "this platform cannot run the dry run"
            report.errors.append("the dry run needs Linux or macOS; on Windows, use WSL")
        else:
            self._dry_run(self._workers)
        self._check_sources()
        for path, run in self._runs.items():
            report.notices += run.notices
            for verdict in run.verdicts:
                self._review.include(verdict, anywhere=path in survey.requested)
        self._account_for_files(why_not_run)
        self._review.fill(report, survey.plans)
        if survey.options.use_baseline:
            from jaxlint import baseline

            given = (report, survey.plans, survey.named_projects, survey.inputs)
            if survey.options.write_baseline:
                baseline.write(*given, self._review.has_traced)
            else:
                baseline.apply(*given)
        report.notices, report.errors = sorted(set(report.notices)), sorted(set(report.errors))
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
            report.errors.append(f"tracing is required, and is incomplete for {_some(untraced)}")
        # pre-commit hides what a hook prints unless it fails.
        self._survey.inputs.note("$PRE_COMMIT")
        if os.environ.get("PRE_COMMIT") and (unchecked := self._without_environment()):
            report.errors.append(NO_ENVIRONMENT.format(_some(unchecked)))

    def _without_environment(self) -> list[str]:
        return sorted(
            plan.source.display_path
            for plan in self._survey.plans + self._survey.entry_points
            if (run := self._runs.get(str(plan.source.path)))
            and run.lacks_packages
            and is_last_resort(plan.settings.python, plan.settings.root)
        )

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
                    self._conclude(plans[position], python, outcome)
                    self._progress(len(self._runs), total)

    def _recall(self, plan: FilePlan, python: str) -> bool:
        key, inputs = _key(plan, python), self._survey.inputs
        if run := self._cache and self._cache.load(key, _FileRun, inputs):
            self._runs[str(plan.source.path)] = run
        return bool(run)

    def _conclude(self, plan: FilePlan, python: str, outcome: Outcome) -> None:
        path, inputs = str(plan.source.path), self._survey.inputs
        try:
            run = self._reviewed(plan, python, outcome)
        except PastLimit as limit:
            run = _FileRun(status.refusal(plan, limit))
        except Exception as error:
            reason = f"jaxlint failed to read its trace ({error!r})"
            run = _FileRun(FileResult(plan.source.display_path, "error", reason))
            outcome.record = None
        self._runs[path] = run
        if outcome.record and self._survey.options.keep_records:
            self._report.records[path] = outcome.record
            self._report.paths_read.update(name for name, _ in outcome.inputs or ())
        if not (self._cache and outcome.record and outcome.inputs):
            self.signatures = None
            return
        # Both this process and the worker read the sources, and they must have seen the same.
        here = (name for name, _ in outcome.inputs if name[0] == "$" or name in inputs.signatures)
        signatures = {(name, inputs.note(name)) for name in (path, *here)}
        signatures.update(pair for pair in outcome.inputs if pair[0][0] != "$")
        self._cache.store(_key(plan, python), run, signatures)
        if self.signatures is not None:
            self.signatures |= signatures

    def _reviewed(self, plan: FilePlan, python: str, outcome: Outcome) -> _FileRun:
        workers, job, record = self._workers, plan.job, outcome.record
        assert workers and job
        path = plan.source.display_path
        if outcome.unconfined:
            self._report.errors.append(
                f"no project code was run, because it cannot be confined here: "
                f"{outcome.unconfined}. Pass --allow-unconfined to run it anyway, or --no-exec"
            )
            return _FileRun(FileResult(path, "source-only", "project code cannot be confined here"))
        if record is None:
            return _FileRun(FileResult(path, "error", outcome.failure))

        failure = workers.self_test_failures.get(python)
        rerun = None if failure else partial(workers.rerun, python, job)
        verdicts = [self._judge.of_record(record, plan.settings, rerun)]
        if outcome.trials and outcome.trials.entries:
            verdicts.append(self._judge.of_record(outcome.trials, plan.settings))
        gaps = verdicts[0].failed_rules + ["the dry run does not work with this JAX"] * bool(
            failure
        )
        result = status.result_of_run(
            plan, self._survey.sources, (record, outcome.trials), verdicts[0].withheld_after, gaps
        )
        notices = [FALLBACK.format(failure)] * bool(failure)
        frames = [frame for site in record.sites for frame in site.frames[:1]]
        if frames and not any(frame.end_column for frame in frames):
            notices.append(NO_COLUMNS.format(python))
        return _FileRun(
            result,
            tuple(verdicts),
            frozenset(status.files_reached(record) - {job.path}),
            result.status != "traced" and status.lacks_packages(record),
            tuple(notices),
        )


def _key(plan: FilePlan, python: str) -> object:
    return "file", plan.job, plan.settings, python


def _some(paths: Sequence[str]) -> str:
    return paths[0] + f" and {len(paths) - 1} more" * (len(paths) > 1)
