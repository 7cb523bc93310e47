"""`pytest --jaxlint`: lint the programs that a project's tests compile. The tests run as usual."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Generator
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--jaxlint", action="store_true", help="lint the programs that JAX compiles")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("jaxlint"):
        config.pluginmanager.register(_Watcher(config), "jaxlint-watcher")


class _Watcher:
    def __init__(self, config: pytest.Config) -> None:
        from jaxlint.config import Projects
        from jaxlint.errors import JaxlintError

        try:
            settings = Projects([config.rootpath]).settings_for(config.rootpath)
        except JaxlintError as error:
            raise pytest.UsageError(f"jaxlint: {error}") from error
        # Tests take gradients and call `init` eagerly on purpose.
        ignored = (*settings.ignore, "unjitted-grad", "unjitted-init")
        self._config, self._settings = config, dataclasses.replace(settings, ignore=ignored)
        # Plain data, because pytest-xdist sends it between processes. Keyed by rule and place.
        self._findings: dict[str, tuple[int, str]] = {}
        self._programs = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        if self._config.pluginmanager.has_plugin("dsession"):  # xdist's workers do the watching.
            return (yield)
        # Only now, so that test modules have made their own settings before JAX is imported.
        from jaxlint.worker import in_process
        from jaxlint.worker.project import Project

        with contextlib.ExitStack() as stack:
            project = Project(str(self._settings.root))
            recorder = stack.enter_context(in_process.record_compilations(project))
            stack.callback(lambda: self._review(recorder.finish()))
            return (yield)

    def _review(self, record: Any) -> None:
        from jaxlint.api import review_record
        from jaxlint.report import full, terminal

        report = review_record(record, self._settings)
        self._programs += sum(not body.defined_by_jax for body in _programs(record))
        for finding in report.findings:
            text = terminal.plain(full.render(dataclasses.replace(report, findings=[finding])))
            self._findings[f"{finding.location} {finding.rule}"] = (finding.bytes or 0, text)
        self._findings.update({error: (0, error) for error in report.errors})
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output["jaxlint"] = (self._findings, self._programs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        findings, programs = getattr(node, "workeroutput", {}).get("jaxlint", ({}, 0))
        self._programs += programs
        for key, finding in findings.items():
            self._findings[key] = max(self._findings.get(key, finding), finding)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._findings and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("jaxlint")
        for _, (_, text) in sorted(self._findings.items()):
            terminalreporter.write_line(text)
        if self._programs or self._findings:
            count = f"Findings: {len(self._findings)}. Programs checked: {self._programs}."
            terminalreporter.write_line(count)
        else:
            terminalreporter.write_line("Nothing was checked: the tests compiled no program.")


def _programs(record: Any) -> list[Any]:
    return [
        record.bodies[i] for i in {i for event in record.events.equations for i in event.bodies}
    ]
