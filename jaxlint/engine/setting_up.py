"""Find settings for a project: its scripts' command lines and its devices. Each is tried first."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxlint.config import Projects
from jaxlint.config.writing import with_settings
from jaxlint.engine import pipeline
from jaxlint.engine.options import Options, Progress
from jaxlint.engine.run_plan import RunPlan
from jaxlint.errors import JaxlintError
from jaxlint.files import display_path
from jaxlint.findings import FileResult
from jaxlint.runner.launch_commands import commands_for
from jaxlint.runner.workers import Workers
from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.limits import MOST_DEVICES

_Results = dict[Path, FileResult]


class Setup:
    def __init__(self, options: Options, workers: Workers, progress: Progress | None) -> None:
        self._options, self._workers, self._progress = options, workers, progress
        self._stored = Projects([Path.cwd()]).settings_for(Path.cwd())
        self._root = self._stored.root
        self.file = self._root / "pyproject.toml"
        # What to add to `[tool.jaxlint]`, and how each script does with that.
        self.settings: dict[str, Any] = {}
        self.results: _Results = {}
        # Where each command line was found.
        self.sources: dict[Path, str] = {}

    def find(self, paths: Sequence[str]) -> None:
        python = self._options.python and Path(self._options.python).absolute()
        if python and python.exists() and python.is_relative_to(self._root):
            self.settings["python"] = python.relative_to(self._root).as_posix()
        if self._options.devices and not self._stored.devices:
            self.settings["devices"] = self._options.devices
        run_plan = RunPlan(paths or [self._root], self._options_with({}), find_callers=False)
        scripts = [
            plan.source.path
            for plan in run_plan.plans
            if plan.job and plan.job.as_script and not plan.is_library
            if plan.settings.root == self._root
        ]
        self.results = self._try(scripts, {})
        counts = {r.launch.devices for r in self.results.values() if r.launch}
        counts |= self._find_command_lines()
        count = max((n for n in counts if n and n <= MOST_DEVICES), default=1)
        if count > 1 and not (self._stored.devices or self._options.devices):
            results = self._try(scripts, {"devices": count})
            if all(_is_as_good(results[path], self.results[path]) for path in scripts):
                self.settings["devices"], self.results = count, results

    def content(self, more: dict[str, Any] | None = None) -> tuple[bytes, bytes]:
        """The file as it is now, and with the settings."""
        try:
            before = b""
            with contextlib.suppress(FileNotFoundError):
                before = self.file.read_bytes()
            settings = {**self.settings, **(more or {})}
            plain_first = sorted(settings.items(), key=lambda item: isinstance(item[1], dict))
            return before, with_settings(before, dict(plain_first))
        except UnicodeDecodeError as error:
            message = "the file must be saved as UTF-8"
            raise JaxlintError(f"{display_path(self.file)}: {message}") from error
        except (OSError, ValueError) as error:
            raise JaxlintError(f"{display_path(self.file)}: {error}") from error

    def _find_command_lines(self) -> set[int | None]:
        """Returns the device counts that come with those that work."""
        lines: dict[Path, tuple[str, ...]] = {}
        untried, counts = {}, set()
        for path, result in self.results.items():
            commands = commands_for(path, self._root, Dependencies())
            if result.launch and result.launch.source:
                lines[path], self.sources[path] = result.launch.arguments, result.launch.source
                counts |= {c.devices for c in commands if c.arguments == lines[path]}
            elif commands and commands[0].arguments and path not in self._stored.scripts:
                untried[path] = commands[0]  # Its defaults may be a toy beside the real run.
            else:
                counts |= {command.devices for command in commands[:1]}
        proposed = self._scripts_table({path: c.arguments for path, c in untried.items()})
        for path, result in self._try(untried, proposed).items():
            has_worked = result.status == "traced" or result.gradients
            if has_worked and _is_as_good(result, self.results[path]):
                lines[path], self.sources[path], devices = untried[path]
                self.results[path] = result
                counts |= {devices, result.launch.devices if result.launch else None}
        self.settings |= self._scripts_table(lines)
        return counts

    def _scripts_table(self, lines: dict[Path, tuple[str, ...]]) -> dict[str, Any]:
        table = {p.relative_to(self._root).as_posix(): shlex.join(lines[p]) for p in sorted(lines)}
        return {"scripts": table} if table else {}

    def _options_with(self, more: dict[str, Any]) -> Options:
        contents = {self.file: self.content(more)[1]}
        return dataclasses.replace(self._options, contents=contents, use_baseline=False)

    def _try(self, scripts: Iterable[Path], more: dict[str, Any]) -> _Results:
        if not (paths := list(scripts)):
            return {}
        report = pipeline.lint(paths, self._options_with(more), self._progress, self._workers)
        if errors := [error for error in report.errors if "tracing is required" not in error]:
            raise JaxlintError(errors[0])
        return {Path(os.path.abspath(result.path)): result for result in report.files}


def _is_as_good(result: FileResult, other: FileResult) -> bool:
    def progress(of: FileResult) -> tuple[bool, ...]:
        is_short = of.stop is not None and of.stop.kind == "too-few-devices"
        return of.gradients > 0, of.status == "traced", of.programs > 0, not is_short

    return progress(result) >= progress(other)
