"""A run as pre-commit's hook, which checks the commit and not only the files that it is passed.

Every finding in a passed file is reported. One elsewhere is reported if the commit causes it, which
a second run tells, with the parent commit's files standing in for those on disk.
"""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from jaxlint.config import Projects
from jaxlint.engine import baseline, discovery, hook
from jaxlint.engine.cache import Cache
from jaxlint.engine.commits import Change, Repository
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.known_findings import KnownFindings
from jaxlint.engine.options import Options, Progress
from jaxlint.engine.readers import Readers
from jaxlint.engine.run import Run
from jaxlint.engine.run_plan import RunPlan
from jaxlint.errors import JaxlintError
from jaxlint.findings import Finding, Report, in_order
from jaxlint.runner.workers import Workers
from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.phrases import counted
from jaxlint.source.file import SourceFile
from jaxlint.source.imports import importers_of

_LEFT_OUT = "left out {} from before this commit, in files that it does not touch"


class HookRun:
    def __init__(
        self,
        paths: Sequence[str | Path],
        options: Options,
        workers: Workers | None,
        progress: Progress | None,
    ) -> None:
        # Only the end of the run tells which findings the commit causes.
        self._options = dataclasses.replace(options, on_findings=None)
        self._workers, self._progress = workers, progress
        self._parsed: dict[str, SourceFile] = {}
        repository = Repository.around(Path.cwd())
        self._top = repository.top
        passed = {Path(path).resolve() for path in paths if os.path.isfile(path)}
        self._changes = [Change(repository, parent, passed) for parent in repository.parents()]
        deleted = {path for change in self._changes for path in change.deleted}
        self._named = [
            path
            for path in paths
            if Path(path).resolve() not in deleted and not discovery.is_other_file(Path(path))
        ]
        self._run_plan = self._plan_for(self._named)
        self._touched = {plan.source.path for plan in self._run_plan.plans}
        self._changed = passed.union(self._touched, *(c.never_passed for c in self._changes))
        moved = deleted.union(*(change.added for change in self._changes))
        moved = moved & self._changed if self._changes else self._changed
        self._readers = Readers(self._run_plan, self._top, self._changed, moved)

    def report(self) -> Report:
        if self._options.write_baseline:
            return self._lint(self._certainly_affected())
        scope = self._certainly_affected()
        doubtful = [
            plan
            for plan in self._runnable()
            if plan.source.path not in scope and self._readers.may_read(plan)
        ]
        report = self._lint(scope.union(plan.source.path for plan in doubtful))
        # The run has shown what each reads. What is wrong with the rest is not the commit's doing.
        affected = [plan for plan in doubtful if self._readers.may_read(plan)]
        scope.update(plan.source.path for plan in affected)
        if report.exit_status and len(affected) < len(doubtful):
            report = self._lint(scope)
        self._leave_out_earlier_findings(report, scope)
        report.dependencies = None  # It rests on git's state too.
        return report

    @functools.cached_property
    def _files(self) -> list[Path]:
        return self._run_plan.files_at([self._top]) if self._changed else []

    def _certainly_affected(self) -> set[Path]:
        scope = self._touched | self._readers.known(self._files)
        scope |= self._importers(scope | {path for path in self._changed if path.suffix == ".py"})
        for folder in self._reconfigured():
            scope.update(path for path in self._files if path.is_relative_to(folder))
        plans = self._plan_for(sorted(scope - self._touched)).plans
        return self._touched.union(p.source.path for p in plans if _is_checked(p))

    def _runnable(self) -> list[FilePlan]:
        """The files that may depend on a changed one in a way that only running them shows."""
        tests = {plan.source.path for plan in self._run_plan.plans if plan.source.is_test}
        is_inert = all(map(self._readers.is_document, self._changed - tests))
        if is_inert or not self._options.execute:
            return []
        plans = self._plan_for([p for p in self._files if p not in self._touched]).plans
        return [
            p for p in plans if p.job and (p.job.as_script or p.job.declared or p.job.annotated)
        ]

    def _importers(self, modules: Collection[Path]) -> set[Path]:
        sources, settings_for = self._run_plan.sources, self._run_plan.settings_for
        return importers_of(modules, self._files, sources, lambda p: settings_for(p.parent).root)

    def _reconfigured(self) -> Iterator[Path]:
        """The folders whose settings or baseline the commit changes."""
        for change in self._changes[:1]:
            for path in self._changed & change.paths:
                settings = self._run_plan.settings_for(path.parent)
                if path == baseline.file_of(settings):
                    yield settings.root
                elif path.name == "pyproject.toml":
                    before = {str(p): content for p, content in change.contents_before.items()}
                    if _settings_of(path.parent, Dependencies(before)) != _settings_of(path.parent):
                        yield path.parent

    def _lint(self, scope: Collection[Path]) -> Report:
        run_plan = self._plan_for([*self._named, *sorted(set(scope) - self._touched)])
        report = Run(run_plan, self._workers, self._readers.cache, self._progress).report()
        if not hook.lacks_environment(report):
            self._readers.remember(run_plan.plans)
        return report

    def _leave_out_earlier_findings(self, report: Report, scope: set[Path]) -> None:
        new = [finding for finding in report.findings if _path_of(finding) not in self._touched]
        findings = [finding for finding in report.findings if _path_of(finding) in self._touched]
        for change in self._changes:
            if not change.paths:  # As with `--all-files`.
                new = []
            known = KnownFindings(self._top)
            deleted = {path for path in change.deleted if path.suffix in discovery.SUFFIXES}
            # The scripts that show a finding now are the likeliest to have shown it then.
            likeliest = scope - (self._readers.clean - set(map(_path_of, new)))
            if new:
                known.include(self._findings_before(change, likeliest))
            if likeliest != scope | deleted and known.new_among(new, ""):
                known.include(self._findings_before(change, scope | deleted))
            # A script that the commit does not affect may have shown the same finding.
            if holders := set(map(_path_of, known.new_among(new, ""))):
                known.include(self._findings_before(change, self._importers(holders) - scope))
            new = known.new_among(new, "before this commit")
        if left_out := len(report.findings) - len(findings) - len(new):
            report.notices.append(_LEFT_OUT.format(counted(left_out, "finding")))
        report.findings = in_order(findings + new)

    def _findings_before(self, change: Change, files: set[Path]) -> list[Finding]:
        scope = sorted(filter(self._readers.can_be_rewound, files - change.added))
        before = change.contents_before
        # The commit may be the one that mends the settings or the baseline.
        usable = {p: c for p, c in before.items() if p.name != "pyproject.toml"}
        for contents, use_baseline in ((before, self._options.use_baseline), (usable, False)):
            options = dataclasses.replace(
                self._options, contents=contents, use_baseline=use_baseline
            )
            try:
                run_plan = RunPlan(scope, options, self._parsed, find_callers=False)
                cache = Cache() if options.is_cacheable else None
                return Run(run_plan, self._workers, cache, self._progress).report().findings
            except JaxlintError:
                continue
        return []

    def _plan_for(self, paths: Iterable[str | Path]) -> RunPlan:
        return RunPlan(list(paths), self._options, self._parsed, find_callers=False)


def _is_checked(plan: FilePlan) -> bool:
    return plan.uses_jax and (not plan.source.is_test or plan.job is not None)


def _path_of(finding: Finding) -> Path:
    return Path(os.path.abspath(finding.path))


def _settings_of(folder: Path, dependencies: Dependencies | None = None) -> str | None:
    try:
        return repr(Projects([Path.cwd()], dependencies).settings_for(folder))
    except JaxlintError:
        return None
