"""Record the tests' JAX work, lint it, and account for the tests that were not seen."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pytest

from jaxlint.config import Projects
from jaxlint.errors import JaxlintError
from jaxlint.pytest_plugin.first_import import after_import
from jaxlint.report import full, terminal
from jaxlint.runner import obstacles
from jaxlint.shared.record import Frame, Record, Stop

if TYPE_CHECKING:
    from jaxlint.worker.project import Project
    from jaxlint.worker.recording.real_run import RealRun

# A record is linted and let go once it is this long, so that a suite of any size fits.
EVENTS_PER_RECORD = 20_000


class Watcher:
    def __init__(self, config: pytest.Config) -> None:
        try:
            settings = Projects([config.rootpath]).settings_for(config.rootpath)
        except JaxlintError as error:
            raise pytest.UsageError(f"jaxlint: {error}") from error
        # Tests take gradients and call `init` eagerly on purpose.
        ignored = (*settings.ignore, "unjitted-grad", "unjitted-init")
        self._config, self._settings = config, dataclasses.replace(settings, ignore=ignored)
        # Plain data, because pytest-xdist sends it between processes. Keyed by rule and place.
        self._findings: dict[str, tuple[int, str]] = {}
        self._programs = self._operations = 0
        self._recording = contextlib.ExitStack()
        self._run: RealRun | None = None
        self._project: Project | None = None
        self._stops: list[Stop] = []
        self._first_test: Frame | None = None
        self._called_here: str | None = None

    @property
    def _is_controller(self) -> bool:
        """Whether pytest-xdist runs the tests in other processes, which do the watching."""
        return self._config.pluginmanager.has_plugin("dsession")

    def pytest_sessionstart(self) -> None:
        if not self._is_controller:
            # No sooner, so that test modules can make their own settings before JAX is imported.
            self._recording.enter_context(after_import("jax", self._start_recording))

    def _start_recording(self) -> None:
        from jaxlint.worker import in_process
        from jaxlint.worker.project import Project

        if failure := in_process.self_test_failure():
            self._stops.append(Stop(obstacles.failed_self_test(failure), kind="unsupported-jax"))
        else:
            self._project = Project(str(self._settings.root))
            self._run = self._recording.enter_context(in_process.record_real_run(self._project))

    def pytest_collection_finish(self) -> None:
        if self._project:
            from jaxlint.worker import in_process

            in_process.watch_what_was_imported(self._project)

    def pytest_runtest_logstart(self, location: tuple[str, int | None, str]) -> None:
        self._first_test = self._first_test or self._frame_of(location)
        if self._run:
            if self._run.events >= EVENTS_PER_RECORD:
                self._lint(self._run.take_record())
            self._run.next_test()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._called_here = item.nodeid

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.nodeid != self._called_here and not self._is_controller:
            cause = "this test ran in another process, where it was not watched"
            self._stops.append(Stop(cause, self._frame_of(report.location), "early-exit"))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {}).get("jaxlint")
        if output is None:
            self._stops.append(Stop("a worker ended with what it had seen", kind="internal-error"))
            return
        findings, programs, operations = output
        self._programs += programs
        self._operations += operations
        for key, finding in findings.items():
            self._keep(key, finding)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        record = self._run.take_record() if self._run else None
        self._recording.close()
        self._lint(record, self._stops)
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output["jaxlint"] = (self._findings, self._programs, self._operations)
            return
        if not (self._programs or self._operations or self._findings):
            cause = "the tests did no JAX work in pytest's own process"
            self._lint(None, [Stop(cause, kind="early-exit")])
        if self._findings and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("jaxlint")
        for _, (_, text) in sorted(self._findings.items()):
            terminalreporter.write_line(text)
        if self._programs or self._operations or self._findings:
            terminalreporter.write_line(
                f"Findings: {len(self._findings)}. Programs checked: {self._programs}. "
                f"Eager operations checked: {self._operations}."
            )
        else:
            terminalreporter.write_line("Nothing was checked: the tests did no JAX work.")

    def _lint(self, record: Record | None, stops: Sequence[Stop] = ()) -> None:
        if self._first_test is None or not (record or stops):
            return
        from jaxlint.api import lint_record

        report = lint_record(record, stops, self._settings, self._first_test)
        for finding in report.findings:
            text = terminal.plain(full.render(dataclasses.replace(report, findings=[finding])))
            self._keep(f"{finding.location} {finding.rule}", (finding.bytes or 0, text))
        if record:
            events = record.events.equations
            bodies = {body for event in events for body in event.bodies}
            own = {body for body in bodies if not record.bodies[body].defined_by_jax}
            self._programs += len(own)
            self._operations += sum(own.isdisjoint(event.bodies) for event in events)

    def _keep(self, key: str, finding: tuple[int, str]) -> None:
        self._findings[key] = max(self._findings.get(key, finding), finding)

    def _frame_of(self, location: tuple[str, int | None, str]) -> Frame:
        line = (location[1] or 0) + 1
        return Frame(str(self._config.rootpath / location[0]), line, 0, line, 0)
