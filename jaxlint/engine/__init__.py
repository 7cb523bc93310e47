"""From paths to a report. The rest of jaxlint is imported only if the cache has no answer."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint.cache import Cache
from jaxlint.engine.choices import Choices
from jaxlint.engine.options import Options, Progress
from jaxlint.errors import JaxlintError
from jaxlint.findings import Report
from jaxlint.inputs import Inputs
from jaxlint.runner.interpreter import likely_interpreter

if TYPE_CHECKING:
    from jaxlint.plan import FilePlan
    from jaxlint.record import Job, Outcome
    from jaxlint.runner.workers import Workers
    from jaxlint.source.file import SourceFile

__all__ = ["Options", "Progress", "dry_runs", "lint", "lint_source"]


@dataclass(frozen=True)
class _WholeRun:
    report: Report
    choices: Choices


def lint(
    paths: Sequence[str | Path],
    options: Options | None = None,
    progress: Progress | None = None,
    workers: Workers | None = None,
    parsed: dict[str, SourceFile] | None = None,
) -> Report:
    """Lint files and folders. Raises `JaxlintError` if that cannot be done at all.

    `workers` and `parsed`, which collects syntax trees, make the next call faster.
    """
    options = options or Options()
    cache = Cache() if options.is_cacheable else None
    key = ("run", list(map(str, paths)), options)
    earlier = cache.load(key, _WholeRun, Inputs()) if cache else None
    if earlier and earlier.choices.still_hold():
        return earlier.report

    with contextlib.ExitStack() as stack:
        if options.execute and not workers:
            workers = stack.enter_context(_early_workers(options))
        from jaxlint.engine.run import Run
        from jaxlint.engine.survey import Survey

        survey = Survey(paths, options, parsed)
        run = Run(survey, workers, cache, progress)
        report = run.report()
    if cache and run.signatures is not None and not (report.errors or options.write_baseline):
        signatures = run.signatures.union(survey.inputs.signatures.items())
        cache.store(key, _WholeRun(report, survey.choices), signatures)
    return report


@contextlib.contextmanager
def _early_workers(options: Options) -> Iterator[Workers]:
    """JAX takes longer to import than all the rest, so it starts before the files are read."""
    from jaxlint.runner.workers import Workers

    with Workers() as workers:
        with contextlib.suppress(JaxlintError):  # If it matters, the run meets it again.
            if hasattr(os, "fork") and (python := likely_interpreter(options.python, Path.cwd())):
                workers.start(python)
        yield workers


def lint_source(path: Path, options: Options, parsed: dict[str, SourceFile]) -> Report:
    """What one file's source shows, at once."""
    from jaxlint.engine.run import Run
    from jaxlint.engine.survey import Survey

    return Run(Survey([path], options, parsed, find_callers=False), None).report()


def dry_runs(
    paths: Sequence[str | Path],
    options: Options,
    workers: Workers,
    adjust: Callable[[Job], Job] = lambda job: job,
) -> Iterator[tuple[FilePlan, Outcome]]:
    """Run what `lint` would, and apply no rule."""
    from jaxlint.engine.survey import Survey

    for python, plans in Survey(paths, options).runs_by_interpreter().items():
        jobs = [adjust(plan.job) for plan in plans if plan.job]
        with contextlib.closing(workers.run(python, jobs)) as outcomes:
            yield from ((plans[position], outcome) for position, outcome in outcomes)
