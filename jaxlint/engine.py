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
from jaxlint.config import Projects, Settings
from jaxlint.discovery import find_files
from jaxlint.findings import FileResult, Report
from jaxlint.plan import FilePlan, plan_project
from jaxlint.record import Outcome
from jaxlint.runner.interpreter import choose_interpreter
from jaxlint.runner.pool import Pool
from jaxlint.source.file import Sources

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

    @cached_property
    def _review(self) -> Review:
        from jaxlint.review import Review  # Imports the rules, which can wait for the worker.

        return Review(self._sources)

    def lint(self, paths: Sequence[str | Path]) -> Report:
        plans = self._plan([Path(path) for path in paths])
        why_not_run = None if self._options.execute else "--no-exec was given"
        if not hasattr(os, "fork") and self._options.execute:
            why_not_run = "this platform cannot run the dry run"
            self._report.errors.append("the dry run needs Linux or macOS; on Windows, use WSL")
        if why_not_run is None:
            self._dry_run([plan for plan in plans if plan.job])
        for plan in plans:
            source = plan.source
            if isinstance(source.problem, SyntaxError):
                self._review.add_syntax_error(source, source.problem, plan.settings)
            elif source.problem:
                self._report.errors.append(f"{source.display_path}: {source.problem.strerror}")
            self._report.notices += plan.problems
            result = self._results.get(source.path) or status.result_without_run(plan, why_not_run)
            self._report.files.append(status.credit_other_runs(result, plan, self._reached))
        self._report.files.sort(key=lambda result: result.path)
        self._report.findings = self._review.findings()
        self._report.lines = {path: file.lines for path, file in self._review.files_cited.items()}
        return self._report

    def _plan(self, paths: list[Path]) -> list[FilePlan]:
        folders = [path.resolve() for path in paths if path.is_dir()]
        projects = Projects([Path.cwd(), *folders])
        for folder in folders:
            projects.settings_for(folder)  # Bad settings are an error even with no file to lint.
        by_project: defaultdict[Settings, list[Path]] = defaultdict(list)
        for file in find_files(paths, projects):
            by_project[projects.settings_for(file.parent)].append(file)
        unconfined = self._options.allow_unconfined
        return [
            plan
            for settings, files in by_project.items()
            for plan in plan_project(files, self._overridden(settings), self._sources, unconfined)
        ]

    def _overridden(self, settings: Settings) -> Settings:
        ignore = [name for name in settings.ignore if name not in (self._select or ())]
        return dataclasses.replace(
            settings,
            select=settings.select if self._select is None else self._select,
            ignore=(*ignore, *self._ignore),
            python=self._options.python or settings.python,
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
            pool = Pool(python, while_starting=self._import_analysis)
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

    def _import_analysis(self) -> None:
        importlib.import_module("networkx")
        importlib.import_module("jaxlint.review")
        for name in registry.rule_names():
            registry.load_rule(name)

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
        gaps = self._review.add_record(outcome.record, plan.settings)
        self._reached |= status.files_reached(outcome.record) - {str(plan.source.path)}
        others = gaps.failed_rules + ["the dry run does not work with this JAX"] * is_fallback
        return status.result_of_run(plan, outcome.record, gaps.withheld_after, others)
