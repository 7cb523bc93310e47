"""From paths to a report. Most of jaxlint is imported only once the worker has been started."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint.cache import Cache
from jaxlint.engine.options import Options, Progress
from jaxlint.errors import JaxlintError
from jaxlint.runner import obstacles
from jaxlint.runner.interpreter import likely_interpreter

if TYPE_CHECKING:
    from jaxlint.findings import Report
    from jaxlint.runner.workers import Workers
    from jaxlint.source.file import SourceFile

__all__ = ["Options", "Progress", "lint", "lint_source"]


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
        if options.execute and not workers:
            workers = stack.enter_context(_early_workers(options))
        from jaxlint.engine.run import Run
        from jaxlint.engine.survey import Survey

        cache = Cache() if options.is_cacheable else None
        return Run(Survey(paths, options, parsed), workers, cache, progress).report()


@contextlib.contextmanager
def _early_workers(options: Options) -> Iterator[Workers]:
    """JAX takes longer to import than all the rest, so it starts before the files are read."""
    from jaxlint.runner.workers import Workers

    with Workers() as workers:
        with contextlib.suppress(JaxlintError):  # If it matters, the run meets it again.
            python = likely_interpreter(options.python, Path.cwd())
            if python and not obstacles.of_platform():
                workers.start(python)
        yield workers


def lint_source(path: Path, options: Options, parsed: dict[str, SourceFile]) -> Report:
    """What one file's source shows, at once."""
    from jaxlint.engine.run import Run
    from jaxlint.engine.survey import Survey

    return Run(Survey([path], options, parsed, find_callers=False), None).report()
