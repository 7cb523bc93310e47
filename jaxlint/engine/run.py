"""Lint the files of a plan: dry-run them, merge what the rules find, and account for each."""

from __future__ import annotations

import dataclasses
import importlib
import shlex
from collections import defaultdict
from typing import TYPE_CHECKING

from jaxlint import registry
from jaxlint.config import Settings
from jaxlint.engine import hook, status
from jaxlint.engine.cache import Cache, Signatures
from jaxlint.engine.dry_runs import DryRun, dry_runs
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.kept_runs import KeptRuns
from jaxlint.engine.merging import FileRun, Merger
from jaxlint.engine.options import Progress
from jaxlint.engine.run_plan import RunPlan
from jaxlint.findings import Report
from jaxlint.runner import obstacles
from jaxlint.shared.limits import PastLimit
from jaxlint.shared.phrases import first_and_more
from jaxlint.shared.record import Stop
from jaxlint.source.file import SourceFile

if TYPE_CHECKING:
    from jaxlint.runner.workers import Workers
    from jaxlint.shared.record import Job


class Run:
    def __init__(
        self,
        run_plan: RunPlan,
        workers: Workers | None,
        cache: Cache | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Without `workers`, no project code runs."""
        self._run_plan, self._workers = run_plan, workers
        self._kept = KeptRuns(cache, run_plan) if cache else None
        self._options, self._dependencies = run_plan.options, run_plan.dependencies
        self._progress = progress
        self._report, self._merger = Report(), Merger(run_plan.sources, run_plan.requested)
        self._runs: dict[str, FileRun] = {}
        self._sources_checked, self._pending = False, 0

    def report(self) -> Report:
        report, run_plan = self._report, self._run_plan
        why_not_run = None
        if not (self._options.execute and self._workers):
            why_not_run = "--no-exec was given"
        elif obstacle := obstacles.of_platform():
            why_not_run = "this platform cannot run the dry run"
            report.errors.append(obstacle)
        else:
            runs = dry_runs(run_plan, self._workers, self._job, self._meanwhile, self._progress)
            for ended in runs:
                self._conclude(ended)
                self._pending -= 1
                self._tell_findings(self._runs[str(ended.plan.source.path)])
        self._check_sources()
        for path, run in self._runs.items():
            report.notices += run.notices
            report.errors += run.errors
            for check in run.checks:
                self._merger.include(check, anywhere=path in run_plan.requested)
        self._account_for_files(why_not_run)
        self._include_stops_of_callers()
        self._merger.fill(report, run_plan.plans)
        return self.finish(report)

    def finish(self, report: Report, also_seen: Signatures = ()) -> Report:
        """Apply the baseline, and say what the report depends on."""
        run_plan = self._run_plan
        if self._options.use_baseline:
            from jaxlint.engine import baseline

            if self._options.write_baseline:
                baseline.write(report, run_plan, self._merger.coverage)
            else:
                baseline.apply(report, run_plan)
        report.notices, report.errors = sorted(set(report.notices)), sorted(set(report.errors))
        if self._kept and self._kept.signatures is not None and not report.errors:
            signatures = self._kept.signatures.union(run_plan.dependencies.signatures.items())
            signatures.update(also_seen)
            report.dependencies = (signatures, self._dependencies.searches)
        return report

    def _tell_findings(self, *new: FileRun) -> None:
        tell, run_plan = self._options.on_findings, self._run_plan
        if not (tell and self._pending and any(c.candidates for run in new for c in run.checks)):
            return
        report, merger = Report(), Merger(run_plan.sources, run_plan.requested)
        for path, run in self._runs.items():
            for check in run.checks:
                merger.include(check.only_certain(), anywhere=path in run_plan.requested)
        merger.fill(report)
        if not self._options.write_baseline and self.finish(report).findings:
            tell(report)

    def _account_for_files(self, why_not_run: str | None) -> None:
        report, untraced = self._report, []
        reached = {path for run in self._runs.values() for path in run.reached}
        for plan in sorted(self._run_plan.plans, key=lambda plan: plan.source.display_path):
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
        unchecked = [p for p in self._run_plan.with_entry_points if str(p.source.path) in lacking]
        report.errors += hook.errors(unchecked, self._dependencies)

    def _include_stops_of_callers(self) -> None:
        """A script that was run only to reach a library answers for not having got there."""
        libraries = {plan.source.display_path for plan in self._run_plan.plans if plan.is_library}
        if any(f.path in libraries and f.status != "traced" for f in self._report.files):
            for run in self._runs.values():
                for check in run.checks:
                    self._merger.include(check.only_stops(), anywhere=True)

    def _check_sources(self) -> None:
        if self._sources_checked:
            return
        self._sources_checked = True
        files: defaultdict[Settings, list[SourceFile]] = defaultdict(list)
        for plan in self._run_plan.with_entry_points:
            if plan.uses_jax and not plan.source.problem and not plan.source.is_test:
                files[plan.settings].append(plan.source)
        for settings, project_files in files.items():
            from jaxlint.engine.checking import Checker

            checker = Checker(self._run_plan.sources, settings)
            all_files = [path for path, own in self._run_plan.files.items() if own is settings]
            checker.check_sources(project_files, all_files)
            self._report.notices += checker.result.failed_rules
            self._merger.include(checker.result)

    def _meanwhile(self) -> None:
        """Import now what the first record will need."""
        for module in ("networkx", "jaxlint.engine.file_run", "jaxlint.engine.baseline"):
            importlib.import_module(module)
        self._check_sources()
        self._tell_findings(*self._runs.values())
        for settings in {plan.settings for plan in self._run_plan.plans}:
            for name in filter(settings.runs, registry.rule_names()):
                registry.load_rule(name)

    def _job(self, plan: FilePlan, job: Job, python: str) -> Job | None:
        """None if the cache has its result."""
        kept = self._kept
        if run := kept and not self._options.keep_records and kept.checked(plan, python):
            self._runs[str(plan.source.path)] = run
        elif self._workers and (traced := kept and kept.traced(plan, python)):
            self._conclude(DryRun(plan, job, python, self._workers, *traced, is_new=False))
        else:
            self._pending += 1
            return dataclasses.replace(job, verbose=self._options.verbose)
        return None

    def _conclude(self, dry_run: DryRun) -> None:
        from jaxlint.engine.file_run import checked, unrecorded

        plan, python, outcome = dry_run.plan, dry_run.python, dry_run.outcome
        path, sources = str(plan.source.path), self._run_plan.sources
        sources.consulted.clear()
        try:
            run = checked(dry_run, sources)
        except PastLimit as limit:
            run = unrecorded(status.refusal(limit), plan, sources)
        except Exception as error:
            reason = f"jaxlint failed to read its trace ({error!r})"
            run = unrecorded(Stop(reason, kind="internal-error"), plan, sources)
            outcome.record = None
        self._runs[path] = run
        if self._options.verbose:
            job = dry_run.job.launched(outcome.record.launch if outcome.record else None)
            given = shlex.join(job.arguments) or "none"
            heading = f"interpreter: {python}\narguments: {given}\n"
            self._report.transcripts[plan.source.display_path] = heading + outcome.output
        if outcome.record and self._options.keep_records:
            self._report.records[path] = outcome.record
            self._report.paths_read.update(name for name, _ in outcome.dependencies or ())
        if self._kept:
            self._kept.keep(dry_run, run, sources.consulted)
