"""Decide what to run for each file of a project."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint import registry
from jaxlint.config import Settings
from jaxlint.engine.options import Options
from jaxlint.shared import libraries
from jaxlint.shared.accelerators import has_cuda_plugin
from jaxlint.source import entry_points
from jaxlint.source.directives import read_directives
from jaxlint.source.file import SourceFile
from jaxlint.source.imports import importers_of, jax_modules_reached
from jaxlint.source.sources import Sources

if TYPE_CHECKING:
    from jaxlint.rule import Needs
    from jaxlint.shared.record import Job


@dataclass(frozen=True)
class FilePlan:
    source: SourceFile
    settings: Settings
    uses_jax: bool
    problems: Sequence[str]
    make_job: Callable[[], Job | None] | None

    @functools.cached_property
    def job(self) -> Job | None:
        return self.make_job() if self.make_job else None

    @property
    def is_library(self) -> bool:
        """Whether its functions are there to be called from other files."""
        source = self.source
        if source.problem or not self.uses_jax:
            return False
        is_script = _runs(source, self.settings) and not entry_points.only_defines(source)
        return not is_script and not source.is_test


@dataclass(frozen=True)
class Planner:
    settings: Settings
    sources: Sources
    options: Options

    def plan(self, paths: Sequence[Path]) -> list[FilePlan]:
        reached = jax_modules_reached(paths, self.settings.root, self.sources, self.options.execute)
        return [self._plan(self.sources[path], reached[path]) for path in paths]

    def scripts_that_reach(self, modules: Sequence[Path], files: Sequence[Path]) -> set[Path]:
        """Those of `files` that are scripts and import a module, themselves or through others."""
        importers = importers_of(modules, files, self.sources, lambda path: self.settings.root)
        return {
            path
            for path in importers
            if _runs(self.sources[path], self.settings)
            and not entry_points.only_defines(self.sources[path])
        }

    def _plan(self, source: SourceFile, modules: set[str]) -> FilePlan:
        settings = self.settings
        directives = read_directives(source, (*registry.rule_names(), *registry.ENGINE_RULES))
        declared = (*settings.targets.get(source.path, ()), *directives.targets)
        uses_jax = bool(
            declared or modules & libraries.JAX_PACKAGES or source.path in settings.scripts
        )
        if "jaxtyping" in modules and any(n.endswith(".Array") for n in source.aliases.values()):
            uses_jax = True
        if uses_jax and not source.is_test:
            source.check_nesting()
        runnable = uses_jax and not source.problem
        make_job = functools.partial(self._job, source, declared, modules) if runnable else None
        return FilePlan(source, settings, uses_jax, directives.problems, make_job)

    def _job(self, source: SourceFile, declared: tuple[str, ...], modules: set[str]) -> Job | None:
        from jaxlint.shared.record import Job

        settings, is_test = self.settings, source.is_test
        needs = list(_needs_of_rules(settings))
        job = Job(
            str(source.path),
            str(settings.root),
            _runs(source, settings),
            declared,
            annotated=() if is_test else tuple(entry_points.annotated_functions(source)),
            untraced=() if is_test else tuple(entry_points.computing_definitions(source)),
            arguments=settings.scripts.get(source.path, ()),
            finds_arguments=_runs(source, settings) and source.path not in settings.scripts,
            typed_in=os.getcwd() if source.path in self.options.scripts else None,
            devices=settings.devices,
            accelerator=settings.accelerator,
            gpu_python=sys.executable if settings.accelerator and has_cuda_plugin() else None,
            returns=dict(settings.returns),
            sizes=dict(settings.sizes),
            stand_ins=dict(settings.stand_ins),
            preload=tuple(sorted(modules.intersection(libraries.PRELOADABLE))),
            time_limit=settings.time_limit,
            memory_limit=settings.memory_limit,
            allow_unconfined=self.options.allow_unconfined,
            gradients_to_count=max([Job.gradients_to_count, *(n.eager_gradients for n in needs)]),
            reads_to_count=max((n.host_reads for n in needs), default=0),
            contents={
                str(path): text.decode("latin-1") for path, text in self.options.contents.items()
            },
        )
        return job if job.as_script or declared or job.annotated or job.untraced else None


def _runs(source: SourceFile, settings: Settings) -> bool:
    is_script = not source.is_test and entry_points.is_script(source)
    return is_script or source.path in settings.scripts


def _needs_of_rules(settings: Settings) -> Iterator[Needs]:
    for rule in map(registry.load_rule, filter(settings.runs, registry.rules_with("needs"))):
        if rule.needs:
            yield rule.needs(settings.thresholds_of(rule.name))
