"""The whole of a run: find the files, plan, dry-run, review, and account for each file."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint import registry, status
from jaxlint.config import Projects, Settings, is_marked_root
from jaxlint.discovery import find_files
from jaxlint.findings import FileResult, Report
from jaxlint.plan import FilePlan, plan_project, scripts_that_reach
from jaxlint.record import Outcome
from jaxlint.runner.interpreter import choose_interpreter
from jaxlint.runner.pool import Pool
from jaxlint.source import entry_points
from jaxlint.source.file import SourceFile, Sources

if TYPE_CHECKING:
    from jaxlint.review import Review

# Called with the number of files dry-run so far, and the number to be.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    """Choices made for one run. They take precedence over a project's settings."""

    select: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    python: str | None = None
    execute: bool = True
    allow_unconfined: bool = False
    require_traced: bool = False


def lint(
    paths: Sequence[str | Path], options: Options | None = None, progress: Progress | None = None
) -> Report:
    """Lint files and folders. Raises `JaxlintError` if that cannot be done at all."""
    return _Run(options or Options(), progress or (lambda done, total: None)).lint(paths)


class _Run:
    def __init__(self, options: Options, progress: Progress) -> None:
        self._options, self._progress = options, progress
        self._select = None if options.select is None else registry.checked_names(options.select)
        self._ignore = registry.checked_names(options.ignore)
        self._sources = Sources()
        self._report = Report()
        self._results: dict[Path, FileResult] = {}
        self._reached: set[str] = set()
        self._plans: list[FilePlan] = []
        # Scripts that were not asked for, but that reach a file that was.
        self._entry_points: list[FilePlan] = []
        self._sources_checked = False

    @cached_property
    def _review(self) -> Review:
        from jaxlint.review import Review  # Imports the rules, which can wait for the worker.

        return Review(self._sources)

    def lint(self, paths: Sequence[str | Path]) -> Report:
        report = self._report
        self._plan([Path(path) for path in paths])
        why_not_run = None if self._options.execute else "--no-exec was given"
        if not hasattr(os, "fork") and self._options.execute:
            why_not_run = "this platform cannot run the dry run"
            report.errors.append("the dry run needs Linux or macOS; on Windows, use WSL")
        if why_not_run is None:
            self._dry_run([plan for plan in self._plans + self._entry_points if plan.job])
        self._check_sources()
        untraced = []
        for plan in sorted(self._plans, key=lambda plan: plan.source.display_path):
            source = plan.source
            if isinstance(source.problem, OSError):
                report.errors.append(f"{source.display_path}: {source.problem.strerror}")
            report.notices += plan.problems
            result = self._results.get(source.path) or status.result_without_run(plan, why_not_run)
            report.files.append(result := status.credit_other_runs(result, plan, self._reached))
            if plan.settings.require_traced and result.status not in ("traced", "skipped"):
                untraced.append(result.path)
        if untraced:
            more = f" and {len(untraced) - 1} more" * (len(untraced) > 1)
            report.errors.append(f"tracing is required, and is incomplete for {untraced[0]}{more}")
        self._review.fill(report)
        return report

    def _plan(self, paths: list[Path]) -> None:
        folders = [path.resolve() for path in paths if path.is_dir()]
        projects = Projects([Path.cwd(), *folders])
        for folder in folders:
            projects.settings_for(folder)  # Bad settings are an error even with no file to lint.
        by_project: defaultdict[Settings, list[Path]] = defaultdict(list)
        for file in find_files(paths, projects):
            by_project[projects.settings_for(file.parent)].append(file)
        named, unconfined = {path.resolve() for path in paths}, self._options.allow_unconfined
        for stored, files in by_project.items():
            settings = self._overridden(stored)
            plans = plan_project(files, settings, self._sources, unconfined)
            self._plans += plans
            modules = [p.source for p in plans if p.source.path in named and p.is_library]
            scripts = self._scripts_using(modules, settings, projects).difference(files)
            self._entry_points += plan_project(sorted(scripts), settings, self._sources, unconfined)

    def _scripts_using(
        self, modules: list[SourceFile], settings: Settings, projects: Projects
    ) -> set[Path]:
        if not modules:
            return set()
        # An unmarked root is only the working folder, which may be a home folder.
        folder = settings.root if is_marked_root(settings.root) else modules[0].package_root
        files = find_files([folder], projects)
        found = (scripts_that_reach(m.path, files, settings, self._sources) for m in modules)
        return {script for scripts in found for script in scripts}

    def _check_sources(self) -> None:
        if self._sources_checked:
            return
        self._sources_checked = True
        files: defaultdict[Settings, list[SourceFile]] = defaultdict(list)
        for plan in self._plans + self._entry_points:
            if plan.uses_jax and not entry_points.is_test(plan.source):
                files[plan.settings].append(plan.source)
        for settings, project_files in files.items():
            gaps = self._review.add_sources(project_files, settings, self._requested)
            self._report.notices += gaps.failed_rules
        for plan in self._plans:
            self._review.add_syntax_errors(plan.source, plan.settings)

    @cached_property
    def _requested(self) -> set[str]:
        return {str(plan.source.path) for plan in self._plans}

    def _overridden(self, settings: Settings) -> Settings:
        ignore = [name for name in settings.ignore if name not in (self._select or ())]
        return dataclasses.replace(
            settings,
            select=settings.select if self._select is None else self._select,
            ignore=(*ignore, *self._ignore),
            python=self._options.python or settings.python,
            require_traced=self._options.require_traced or settings.require_traced,
        )

    def _dry_run(self, plans: list[FilePlan]) -> None:
        projects = {plan.settings for plan in plans}
        pythons = {
            project: choose_interpreter(project.python, project.root) for project in projects
        }
        if self._options.python and not plans:
            choose_interpreter(self._options.python, Path.cwd())
        for python in sorted(set(pythons.values())):
            group = {str(p.source.path): p for p in plans if pythons[p.settings] == python}
            self._progress(len(self._results), len(plans))
            pool = Pool(python, while_starting=self._use_the_wait)
            jobs = [plan.job for plan in group.values() if plan.job]
            with contextlib.closing(pool.run(jobs)) as outcomes:
                for job, outcome in outcomes:
                    plan = group[job.path]
                    is_fallback = pool.self_test_failure is not None
                    self._results[plan.source.path] = self._account(plan, outcome, is_fallback)
                    self._progress(len(self._results), len(plans))
            if pool.self_test_failure:
                self._report.notices.append(
                    f"the dry run does not work with this JAX ({pool.self_test_failure}), so "
                    "scripts were not run, and only declared and annotated targets were traced"
                )

    def _use_the_wait(self) -> None:
        """Do what needs no worker while it imports JAX."""
        importlib.import_module("networkx")
        self._check_sources()

    def _account(self, plan: FilePlan, outcome: Outcome, is_fallback: bool) -> FileResult:
        path = plan.source.display_path
        if outcome.unconfined:
            error = (
                f"no project code was run, because it cannot be confined here: "
                f"{outcome.unconfined}. Pass --allow-unconfined to run it anyway, or --no-exec"
            )
            if error not in self._report.errors:
                self._report.errors.append(error)
            return FileResult(path, "source-only", "project code cannot be confined here")
        if outcome.record is None:
            return FileResult(path, "error", outcome.failure)
        only_in = None if str(plan.source.path) in self._requested else self._requested
        gaps = self._review.add_record(outcome.record, plan.settings, only_in)
        if outcome.trials and outcome.trials.entries:
            self._review.add_record(outcome.trials, plan.settings, only_in)
        self._reached |= status.files_reached(outcome.record) - {str(plan.source.path)}
        others = gaps.failed_rules + ["the dry run does not work with this JAX"] * is_fallback
        records = (outcome.record, outcome.trials)
        return status.result_of_run(plan, self._sources, records, gaps.withheld_after, others)
