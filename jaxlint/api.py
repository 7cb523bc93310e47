"""Lint one function from Python, as a test would."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxlint import registry
from jaxlint.config import Projects, Settings
from jaxlint.engine.checking import Checker
from jaxlint.engine.merging import Merger
from jaxlint.errors import JaxlintError
from jaxlint.findings import Finding, Report
from jaxlint.report import full, terminal
from jaxlint.runner import obstacles
from jaxlint.shared.limits import PastLimit
from jaxlint.shared.places import is_installed
from jaxlint.shared.record import Frame, Record, Stop
from jaxlint.source.sources import Sources

CHECK_IT_ALONE = "give the code that does the JAX work to `jaxlint.check`, with its own arguments"


def check(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Finding]:
    """Return the findings for `function(*args, **kwargs)`, without computing it.

    Arrays and `jax.ShapeDtypeStruct`s, in any pytree, stand for their shapes. The function runs
    in this process, unconfined, and an exception from it is raised here. JAX work that could not
    be traced is an `unchecked` finding.
    """
    return _report(function, args, kwargs).findings


def assert_clean(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Like `check`, but raise `AssertionError` with the findings, if there are any."""
    __tracebackhide__ = True
    report = _report(function, args, kwargs)
    if report.findings:
        raise AssertionError("jaxlint has findings:\n\n" + terminal.plain(full.render(report)))


def lint_record(
    record: Record | None,
    stops: Sequence[Stop],
    settings: Settings,
    at: Frame,
    must_do_work: bool = False,
) -> Report:
    """The report for a record made in this process, and for what else is known to be unchecked.

    What has no place of its own is reported `at` the function or test that was asked for.
    """
    sources, report, stops = Sources(), Report(), list(stops)
    checker, merger = Checker(sources, settings, at.path, at), Merger(sources)
    try:
        if record:
            checker.check_run(record)
            if must_do_work and not (_has_work(record) or checker.result.unchecked):
                stops.append(Stop("the call did no JAX work", kind="early-exit"))
    except PastLimit as limit:
        stops.append(Stop(str(limit), kind="too-large"))
    checker.report_failures(*stops)
    merger.include(checker.result)
    merger.fill(report)
    report.findings = list(map(_without_the_commands_remedy, report.findings))
    return report


def _without_the_commands_remedy(finding: Finding) -> Finding:
    """Targets, command lines and stated results are settings that only the command reads."""
    if finding.rule == registry.UNCHECKED and "[tool.jaxlint." in (finding.help or ""):
        return replace(finding, note=None, help=CHECK_IT_ALONE)
    return finding


def _report(function: Callable[..., Any], args: Any, kwargs: Any) -> Report:
    # JAX first: importing it starts `pytest --jaxlint`, which needs the worker's modules whole.
    importlib.import_module("jax")
    from jaxlint.worker import in_process
    from jaxlint.worker.project import Project, outside_caller, position
    from jaxlint.worker.script.results import beneath_wrappers, code_of, start_of

    if not callable(function):
        raise TypeError(f"jaxlint checks a function, and was given a {type(function).__name__}")
    if failure := in_process.self_test_failure():
        raise JaxlintError(obstacles.failed_self_test(failure))
    code = code_of(function) or code_of(type(beneath_wrappers(function)).__call__)
    if code and is_installed(code.co_filename):  # A framework's wrapper round the user's function.
        code = None
    is_saved = code is not None and Path(code.co_filename).is_file()
    folder = Path(code.co_filename).resolve().parent if code and is_saved else Path.cwd()
    settings = Projects([Path.cwd()]).settings_for(folder)
    project = Project(str(settings.root), other_files=[code.co_filename] if code else [])
    record = in_process.record_call(function, args, kwargs, project)
    at = start_of(code) if code else position(outside_caller())
    return lint_record(record, [], settings, at, must_do_work=True)


def _has_work(record: Record) -> bool:
    return any(
        event.primitive != "target" or record.bodies[event.bodies[0]].equations
        for event in record.events.equations
    )
