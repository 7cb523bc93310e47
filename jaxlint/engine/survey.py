"""Find the files that a run is about, their projects' settings, and what to run for each."""

from __future__ import annotations

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxlint import registry
from jaxlint.config import Projects, Settings
from jaxlint.engine.options import Options
from jaxlint.inputs import Inputs
from jaxlint.lookups import Lookups
from jaxlint.plan import FilePlan, Planner
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


class Survey:
    def __init__(
        self,
        paths: Sequence[str | Path],
        options: Options,
        parsed: dict[str, SourceFile] | None = None,
        find_callers: bool = True,
    ) -> None:
        self.options, self.inputs, self.lookups = options, Inputs(), Lookups()
        self.sources = Sources(options.contents, self.inputs, parsed, self._python_for)
        self.plans: list[FilePlan] = []
        # Scripts that were not asked for, but that reach a file that was.
        self.entry_points: list[FilePlan] = []
        self._select = options.select and registry.checked_selection(options.select)
        self._ignore = registry.checked_selection(options.ignore)
        self._settings: dict[Settings, Settings] = {}

        folders = [Path(path).resolve() for path in paths if os.path.isdir(path)]
        self._projects = Projects([Path.cwd(), *folders], self.inputs)
        # Bad settings are an error even with no file to lint.
        self.named_projects = [self.settings_for(folder) for folder in folders]
        by_project: defaultdict[Settings, list[Path]] = defaultdict(list)
        for file in self._files_at(map(Path, paths)):
            by_project[self.settings_for(file.parent)].append(file)
        named = {Path(path).resolve() for path in paths} if find_callers else set()
        for settings, files in by_project.items():
            planner = Planner(settings, self.sources, options.allow_unconfined, options.contents)
            plans = planner.plan(files)
            self.plans += plans
            if modules := [p.source.path for p in plans if p.source.path in named and p.is_library]:
                scripts = planner.scripts_that_reach(modules, self._files_near(modules, settings))
                self.entry_points += planner.plan(sorted(scripts.difference(files)))
        self.requested = {str(plan.source.path) for plan in self.plans}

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
                require_traced=options.require_traced or stored.require_traced,
                report_unused_suppressions=(
                    options.report_unused_suppressions or stored.report_unused_suppressions
                ),
                baseline=Path(options.baseline).absolute() if options.baseline else stored.baseline,
            )
        return self._settings[stored]

    def runs_by_interpreter(self) -> dict[str, list[FilePlan]]:
        if self.options.python:  # A bad one is an error even with nothing to run.
            self.lookups.python(self.options.python, Path.cwd())
        runs: defaultdict[str, list[FilePlan]] = defaultdict(list)
        for plan in (plan for plan in self.plans + self.entry_points if plan.job):
            runs[self.lookups.python(plan.settings.python, plan.settings.root)].append(plan)
        return dict(sorted(runs.items()))

    def _python_for(self, file: Path) -> str | None:
        if not (self.options.execute or self.options.python):
            return None  # A `.venv` is the project's own code too.
        settings = self.settings_for(file.parent)
        python = self.lookups.python(settings.python, settings.root)
        self.inputs.note(os.path.realpath(python))
        return python

    def _files_at(self, paths: Iterable[Path]) -> list[Path]:
        """A file given by name is linted even if git ignores it, but not if it is excluded."""
        found: set[Path] = set()
        for path in paths:
            is_unsaved = path in self.options.contents
            found.update([path] if is_unsaved else map(Path, self.lookups.files_at(str(path))))
        return sorted(f for f in found if not self.settings_for(f.parent).excludes(f))

    def _files_near(self, modules: list[Path], settings: Settings) -> list[Path]:
        # An unmarked root is only the working folder, which may be a home folder.
        is_marked = self._projects.is_marked_root(settings.root)
        return self._files_at(
            [settings.root if is_marked else self.sources.package_root(modules[0])]
        )
