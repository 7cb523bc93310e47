"""Decide what to run for each file of a project."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlint import libraries, registry
from jaxlint.config import Settings
from jaxlint.record import Job
from jaxlint.source import entry_points
from jaxlint.source.directives import read_directives
from jaxlint.source.file import SourceFile, Sources
from jaxlint.source.imports import imported_files, jax_modules_reached

MOST_ENTRY_POINTS_PER_FILE = 4


@dataclass(frozen=True)
class FilePlan:
    source: SourceFile
    settings: Settings
    uses_jax: bool
    job: Job | None
    problems: Sequence[str]

    @property
    def is_library(self) -> bool:
        """Whether its functions are there to be called from other files."""
        is_script = self.job and self.job.as_script and not entry_points.only_defines(self.source)
        return self.uses_jax and not is_script and not entry_points.is_test(self.source)


def plan_project(
    paths: Sequence[Path], settings: Settings, sources: Sources, allow_unconfined: bool
) -> list[FilePlan]:
    reached = jax_modules_reached(paths, settings.root, sources)
    return [_plan(sources[path], settings, reached[path], allow_unconfined) for path in paths]


def scripts_that_reach(
    library: Path, project_files: Sequence[Path], settings: Settings, sources: Sources
) -> list[Path]:
    """The scripts that import a file, directly or not, nearest first."""
    found: list[Path] = []
    seen, pending = {library}, [library]
    while pending and len(found) < MOST_ENTRY_POINTS_PER_FILE:
        module = pending.pop(0)
        name = module.parent.name if module.stem == "__init__" else module.stem
        for path in sorted(set(project_files) - seen, key=_nearest_to(library)):
            # Reading is far cheaper than parsing, and rules out most files.
            if _mentions(path, name) and module in imported_files(sources[path], settings.root):
                seen.add(path)
                pending.append(path)
                if _runs(sources[path], settings) and not entry_points.only_defines(sources[path]):
                    found.append(path)
    return found[:MOST_ENTRY_POINTS_PER_FILE]


def _nearest_to(library: Path) -> Callable[[Path], tuple[int, Path]]:
    return lambda path: (len(set(path.parents) ^ set(library.parents)), path)


def _mentions(path: Path, name: str) -> bool:
    try:
        return name.encode() in path.read_bytes()
    except OSError:
        return False


def _runs(source: SourceFile, settings: Settings) -> bool:
    is_script = entry_points.is_script(source) and not entry_points.is_test(source)
    return is_script or source.path in settings.scripts


def _plan(source: SourceFile, settings: Settings, modules: set[str], unconfined: bool) -> FilePlan:
    directives = read_directives(source, (*registry.rule_names(), registry.SYNTAX_ERROR))
    declared = (*settings.targets.get(source.path, ()), *directives.targets)
    uses_jax = bool(declared or modules & libraries.JAX_PACKAGES or source.path in settings.scripts)
    if "jaxtyping" in modules and any(n.endswith(".Array") for n in source.aliases.values()):
        uses_jax = True
    if not uses_jax or source.problem:
        return FilePlan(source, settings, uses_jax, None, directives.problems)
    is_test = entry_points.is_test(source)
    counts = [limits["calls"] for limits in settings.thresholds.values() if "calls" in limits]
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
        allow_unconfined=unconfined,
        gradients_to_count=max([Job.gradients_to_count, *counts]),
    )
    has_work = job.as_script or declared or job.annotated or job.untraced
    return FilePlan(source, settings, uses_jax, job if has_work else None, directives.problems)
