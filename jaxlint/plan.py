"""Decide what to run for each file of a project."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint import libraries, registry
from jaxlint.config import Settings
from jaxlint.source import entry_points
from jaxlint.source.directives import read_directives
from jaxlint.source.file import SourceFile
from jaxlint.source.imports import imported_files, jax_modules_reached
from jaxlint.source.sources import Sources

if TYPE_CHECKING:
    from jaxlint.record import Job

MOST_ENTRY_POINTS_PER_FILE = 4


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
    allow_unconfined: bool
    contents: Mapping[Path, bytes]

    def plan(self, paths: Sequence[Path]) -> list[FilePlan]:
        reached = jax_modules_reached(paths, self.settings.root, self.sources)
        return [self._plan(self.sources[path], reached[path]) for path in paths]

    def scripts_that_reach(self, modules: Sequence[Path], files: Sequence[Path]) -> set[Path]:
        """For each module, the few nearest of `files` that are scripts and import it."""
        # Searching text is far cheaper than parsing it, and rules out most files.
        texts = {path: self.sources.content(str(path)) for path in files}

        @functools.cache
        def importers(module: Path) -> list[Path]:
            name = (module.parent.name if module.stem == "__init__" else module.stem).encode()
            likely = (p for p, text in texts.items() if isinstance(text, bytes) and name in text)
            root, sources = self.settings.root, self.sources
            return [p for p in likely if module in imported_files(sources, sources[p], root)]

        return {
            script
            for module in modules
            for script in itertools.islice(
                self._callers(module, importers), MOST_ENTRY_POINTS_PER_FILE
            )
        }

    def _callers(self, library: Path, importers: Callable[[Path], list[Path]]) -> Iterator[Path]:
        seen, pending = {library}, [library]
        for module in pending:
            for path in sorted(set(importers(module)) - seen, key=_nearest_to(library)):
                seen.add(path)
                pending.append(path)
                source = self.sources[path]
                if _runs(source, self.settings) and not entry_points.only_defines(source):
                    yield path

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
        from jaxlint.record import Job

        settings, is_test = self.settings, source.is_test
        job = Job(
            str(source.path),
            str(settings.root),
            _runs(source, settings),
            declared,
            annotated=() if is_test else tuple(entry_points.annotated_functions(source)),
            untraced=() if is_test else tuple(entry_points.computing_definitions(source)),
            arguments=settings.scripts.get(source.path, ()),
            returns=dict(settings.returns),
            sizes=dict(settings.sizes),
            preload=tuple(sorted(modules.intersection(libraries.PRELOADABLE))),
            time_limit=settings.time_limit,
            memory_limit=settings.memory_limit,
            allow_unconfined=self.allow_unconfined,
            gradients_to_count=max(
                Job.gradients_to_count, _count(settings, "unjitted-grad", "calls")
            ),
            reads_to_count=_count(settings, "host-sync", "reads"),
            contents={str(path): text.decode("latin-1") for path, text in self.contents.items()},
        )
        return job if job.as_script or declared or job.annotated or job.untraced else None


def _runs(source: SourceFile, settings: Settings) -> bool:
    is_script = not source.is_test and entry_points.is_script(source)
    return is_script or source.path in settings.scripts


def _count(settings: Settings, rule: str, threshold: str) -> int:
    """How many of something a run has to show before a rule can speak."""
    if not settings.runs(rule):
        return 0
    return settings.thresholds_of(rule)[threshold]


def _nearest_to(library: Path) -> Callable[[Path], tuple[int, Path]]:
    return lambda path: (len(set(path.parents) ^ set(library.parents)), path)
