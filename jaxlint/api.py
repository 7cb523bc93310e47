"""Lint one function from Python, as a test would."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxlint.config import Projects, Settings
from jaxlint.errors import JaxlintError
from jaxlint.findings import Finding, Report
from jaxlint.judge import Judge
from jaxlint.places import is_installed
from jaxlint.record import Record
from jaxlint.report import full, terminal
from jaxlint.review import Review
from jaxlint.source.sources import Sources
from jaxlint.worker import in_process
from jaxlint.worker.project import Project


def check(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Finding]:
    """Return the findings for `function(*args, **kwargs)`, without computing it.

    Arrays and `jax.ShapeDtypeStruct`s, in any pytree, stand for their shapes. The function runs
    in this process, unconfined, and an exception from it is raised here.
    """
    return _report(function, args, kwargs).findings


def assert_clean(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Like `check`, but raise `AssertionError` with the findings, if there are any."""
    __tracebackhide__ = True
    report = _report(function, args, kwargs)
    if report.findings:
        raise AssertionError("jaxlint has findings:\n\n" + terminal.plain(full.render(report)))


def review_record(record: Record, settings: Settings) -> Report:
    """The report for a record made in this process. `errors` says what kept it from being whole."""
    sources, report = Sources(), Report()
    review, verdict = Review(sources), Judge(sources).of_record(record, settings)
    review.include(verdict)
    review.fill(report)
    report.errors = verdict.failed_rules
    if guess := verdict.withheld_after:
        place = f"{guess.at.path}:{guess.at.line}"
        report.errors.append(f"what the function does depends on an array's value at {place}")
    return report


def _report(function: Callable[..., Any], args: Any, kwargs: Any) -> Report:
    file = _file_of(function)
    folder = Path(file).resolve().parent if file and Path(file).is_file() else Path.cwd()
    if is_installed(str(folder)):  # A framework's wrapper round the user's function.
        folder, file = Path.cwd(), None
    settings = Projects([Path.cwd()]).settings_for(folder)
    project = Project(str(settings.root), other_files=[file] if file else [])
    report = review_record(in_process.record_call(function, args, kwargs, project), settings)
    if report.errors:
        raise JaxlintError("; ".join(report.errors))
    return report


def _file_of(function: Any) -> str | None:
    while hasattr(function := inspect.unwrap(function), "func"):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code.co_filename if code else None
