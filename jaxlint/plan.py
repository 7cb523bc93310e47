"""Decide what to run for each file of a project."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlint import libraries, registry
from jaxlint.config import Settings
from jaxlint.record import Job
from jaxlint.source import entry_points
from jaxlint.source.directives import read_directives
from jaxlint.source.file import SourceFile, Sources
from jaxlint.source.imports import jax_modules_reached


@dataclass(frozen=True)
class FilePlan:
    source: SourceFile
    settings: Settings
    uses_jax: bool
    job: Job | None
    problems: Sequence[str]


def plan_project(
    paths: Sequence[Path], settings: Settings, sources: Sources, allow_unconfined: bool
) -> list[FilePlan]:
    reached = jax_modules_reached(paths, settings.root, sources)
    return [_plan(sources[path], settings, reached[path], allow_unconfined) for path in paths]


def _plan(source: SourceFile, settings: Settings, modules: set[str], unconfined: bool) -> FilePlan:
    directives = read_directives(source, (*registry.rule_names(), registry.SYNTAX_ERROR))
    declared = (*settings.targets.get(source.path, ()), *directives.targets)
    uses_jax = bool(declared or modules & libraries.JAX_PACKAGES)
    if "jaxtyping" in modules and any(n.endswith(".Array") for n in source.aliases.values()):
        uses_jax = True
    job = None
    if uses_jax and source.problem is None:
        runnable = not entry_points.is_test(source)
        as_script = runnable and entry_points.is_script(source)
        annotated = entry_points.annotated_functions(source) if runnable else []
        counts = [
            n for rule in settings.thresholds.values() for k, n in rule.items() if k == "calls"
        ]
        if as_script or declared or annotated:
            job = Job(
                str(source.path),
                str(settings.root),
                as_script,
                declared,
                tuple(annotated),
                sizes=dict(settings.sizes),
                preload=tuple(sorted(modules.intersection(libraries.PRELOADABLE))),
                time_limit=settings.time_limit,
                memory_limit=settings.memory_limit,
                allow_unconfined=unconfined,
                gradients_to_count=max([Job.gradients_to_count, *counts]),
            )
    return FilePlan(source, settings, uses_jax, job, directives.problems)
