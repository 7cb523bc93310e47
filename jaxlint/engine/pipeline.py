"""From paths to a report. Most of jaxlint is imported only once the worker has been started."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint.engine.cache import Cache
from jaxlint.engine.discovery import SUFFIXES
from jaxlint.engine.options import Options, Progress
from jaxlint.errors import JaxlintError
from jaxlint.runner import obstacles
from jaxlint.runner.interpreter import likely_interpreter

if TYPE_CHECKING:
    from jaxlint.findings import Report
    from jaxlint.runner.workers import Workers
    from jaxlint.source.file import SourceFile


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
    with contextlib.ExitStack() as stack:
        # A run that keeps its records serves a fix or an editor, and is about its own files.
        is_hook = bool(os.environ.get("PRE_COMMIT")) and not options.keep_records
        if options.execute and not workers:
            is_needed = not is_hook or any(str(path).endswith(SUFFIXES) for path in paths)
            workers = stack.enter_context(_early_workers(options, is_needed))
        if is_hook:
            from jaxlint.engine.hook_run import HookRun

            return HookRun(paths, options, workers, progress).report()
        from jaxlint.engine.run import Run
        from jaxlint.engine.run_plan import RunPlan

        cache = Cache() if options.is_cacheable else None
        run_plan = RunPlan(paths, options, parsed)
        if not (options.execute or options.write_baseline) and len(run_plan.files) > 1:
            from jaxlint.engine import batches

            if len(groups := batches.batches_of(run_plan)) > 2:
                return batches.report_in_batches(run_plan, groups, cache)
        return Run(run_plan, workers, cache, progress).report()


@contextlib.contextmanager
def _early_workers(options: Options, is_needed: bool) -> Iterator[Workers]:
    """JAX takes longer to import than all the rest, so it starts before the files are read."""
    from jaxlint.runner.workers import Workers

    with Workers() as workers:
        with contextlib.suppress(JaxlintError):  # If it matters, the run meets it again.
            python = is_needed and likely_interpreter(options.python, Path.cwd())
            if python and not obstacles.of_platform():
                workers.start(python)
        yield workers


def lint_source(path: Path, options: Options, parsed: dict[str, SourceFile]) -> Report:
    """What one file's source shows, at once."""
    from jaxlint.engine.run import Run
    from jaxlint.engine.run_plan import RunPlan

    return Run(RunPlan([path], options, parsed, find_callers=False), None).report()
