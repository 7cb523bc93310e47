"""Find the files that a run is about, their projects' settings, and what to run for each."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from jaxlint import registry
from jaxlint.config import Projects, Settings
from jaxlint.engine.dependencies import RunDependencies
from jaxlint.engine.file_plan import FilePlan, Planner
from jaxlint.engine.options import Options
from jaxlint.runner import interpreter, versions
from jaxlint.shared.removals import Version
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


class RunPlan:
    def __init__(
        self,
        paths: Sequence[str | Path],
        options: Options,
        parsed: dict[str, SourceFile] | None = None,
        find_callers: bool = True,
    ) -> None:
        contents = {str(path): content for path, content in options.contents.items()}
        self.options, self.dependencies = options, RunDependencies(contents)
        self.sources = self._sources(parsed)
        self._versions: dict[Settings, dict[str, Version]] = {}
        self._select = options.select and registry.checked_selection(options.select)
        self._ignore = registry.checked_selection(options.ignore)
        self._settings: dict[Settings, Settings] = {}

        folders = [Path(path).resolve() for path in paths if os.path.isdir(path)]
        self._projects = Projects([Path.cwd(), *folders], self.dependencies)
        # Bad settings are an error even with no file to lint.
        self.named_projects = [self.settings_for(folder) for folder in folders]
        self.files = {f: self.settings_for(f.parent) for f in self.files_at(map(Path, paths))}
        self.projects = {*self.named_projects, *self.files.values()}
        self.requested = set(map(str, self.files))
        self._to_plan = list(self.files)
        self._named = {Path(path).resolve() for path in paths} if find_callers else set()

    def part(self, files: list[Path]) -> RunPlan:
        """A plan for some of the files, which keeps their syntax trees to itself."""
        part = copy.copy(self)
        part.options = dataclasses.replace(self.options, use_baseline=False)
        part.sources = self._sources(None)
        part._to_plan = files
        return part

    @cached_property
    def plans(self) -> list[FilePlan]:
        by_project: defaultdict[Settings, list[Path]] = defaultdict(list)
        for file in self._to_plan:
            by_project[self.files[file]].append(file)
        return [plan for s, files in by_project.items() for plan in self._planner(s).plan(files)]

    @cached_property
    def entry_points(self) -> list[FilePlan]:
        """Scripts that were not asked for, but that reach a file that was."""
        modules: defaultdict[Settings, list[Path]] = defaultdict(list)
        for plan in (p for p in self.plans if p.source.path in self._named and p.is_library):
            modules[plan.settings].append(plan.source.path)
        found = []
        for settings, paths in modules.items():
            planner = self._planner(settings)
            scripts = planner.scripts_that_reach(paths, self._files_near(paths, settings))
            found += planner.plan(sorted(s for s in scripts if self.files.get(s) != settings))
        return found

    @property
    def with_entry_points(self) -> list[FilePlan]:
        return self.plans + self.entry_points

    def _sources(self, parsed: dict[str, SourceFile] | None) -> Sources:
        contents, dependencies = self.options.contents, self.dependencies
        return Sources(contents, dependencies, parsed, self._python_for, self._versions_for)

    def _planner(self, settings: Settings) -> Planner:
        return Planner(settings, self.sources, self.options)

    def settings_for(self, folder: Path) -> Settings:
        """With the options applied."""
        stored, options = self._projects.settings_for(folder), self.options
        if stored not in self._settings:
            ignore = [name for name in stored.ignore if name not in (self._select or ())]
            self._settings[stored] = dataclasses.replace(
                stored,
                select=stored.select if self._select is None else tuple(self._select),
                ignore=(*ignore, *self._ignore),
                python=options.python or stored.python,
                devices=options.devices or stored.devices,
                accelerator=options.accelerator or stored.accelerator,
                scripts={**stored.scripts, **options.scripts},
                require_traced=options.require_traced or stored.require_traced,
                report_unused_suppressions=(
                    options.report_unused_suppressions or stored.report_unused_suppressions
                ),
                baseline=Path(options.baseline).absolute() if options.baseline else stored.baseline,
            )
        return self._settings[stored]

    def runs_by_interpreter(self) -> dict[str, list[FilePlan]]:
        if self.options.python:  # A bad one is an error even with nothing to run.
            self.dependencies.python(self.options.python, Path.cwd())
        runs: defaultdict[str, list[FilePlan]] = defaultdict(list)
        for plan in (plan for plan in self.with_entry_points if plan.job):
            runs[self.dependencies.python(plan.settings.python, plan.settings.root)].append(plan)
        return dict(sorted(runs.items()))

    def _python_for(self, file: Path) -> str | None:
        if not (self.options.execute or self.options.python):
            return None  # A `.venv` is the project's own code too.
        settings = self.settings_for(file.parent)
        python = self.dependencies.python(settings.python, settings.root)
        self.dependencies.note(os.path.realpath(python))
        return python

    def _versions_for(self, file: Path) -> dict[str, Version]:
        """Those installed for the project, or else those that it pins, or else jaxlint's own."""
        settings = self.settings_for(file.parent)
        if settings not in self._versions:
            requested, root = settings.python, settings.root
            if self.options.execute:
                python = self.dependencies.python(requested, root)
            else:
                python = self.dependencies.likeliest_python(requested, root)
            found = versions.installed(python, self.dependencies)
            if "jax" not in found or interpreter.is_only_jaxlints(python, requested, root):
                found |= versions.pinned(root, self.dependencies)
            self._versions[settings] = found
        return self._versions[settings]

    def files_at(self, paths: Iterable[Path]) -> list[Path]:
        """A file given by name is linted even if git ignores it, but not if it is excluded."""
        found: set[Path] = set()
        for path in paths:
            is_unsaved = path in self.options.contents
            found.update([path] if is_unsaved else map(Path, self.dependencies.files_at(str(path))))
        return sorted(f for f in found if not self.settings_for(f.parent).excludes(f))

    def _files_near(self, modules: list[Path], settings: Settings) -> list[Path]:
        # An unmarked root is only the working folder, which may be a home folder.
        is_marked = self._projects.is_marked_root(settings.root)
        return self.files_at(
            [settings.root if is_marked else self.sources.package_root(modules[0])]
        )
