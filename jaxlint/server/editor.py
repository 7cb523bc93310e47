"""The editor at the other end: what it allows, and findings in its terms."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from jaxlint import __version__, registry
from jaxlint.engine import Options
from jaxlint.findings import FileResult, Finding, Location
from jaxlint.places import is_installed
from jaxlint.report import prose, summary
from jaxlint.server.session import Session

NOT_RUNNING = (
    "only the source is checked, which misses most hazards. To let it dry-run this "
    "workspace's code, set its option `execute`."
)
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Server(LanguageServer):
    def __init__(self, options: Options) -> None:
        # Whole texts, because pygls applies a change to the wrong line after a form feed.
        super().__init__("jaxlint", __version__, types.TextDocumentSyncKind.Full)
        self.session, self.is_shut_down = Session(self, options), False
        self._given = options
        self._execute: bool | list[Path] | None = None
        self._has_explained = False
        # The editor's name for each open file, which may go through links.
        self.uris: dict[Path, str] = {}

    def configure(self, settings: Any) -> None:
        """Only the editor can allow running code: a repository's own files cannot."""
        settings = settings.get("jaxlint", settings) if isinstance(settings, dict) else None
        if not isinstance(settings, dict):
            return
        execute = settings.get("execute", self._execute)
        if isinstance(execute, list):
            self._execute = [Path(os.path.expanduser(str(f))).resolve() for f in execute]
        elif execute is None or isinstance(execute, bool):
            self._execute = execute
        else:
            self.warn(f"`execute` must be true, false or a list of folders, not {execute!r}")
        if "python" in settings:
            python = os.path.expanduser(str(settings["python"] or "")) or self._given.python
            self.session.options = dataclasses.replace(self._given, python=python)

    def may_run(self, path: Path) -> bool:
        if not self._execute or is_installed(str(path)):
            return False
        folders = self._execute if isinstance(self._execute, list) else self.folders()
        return not folders or any(path.is_relative_to(folder) for folder in folders)

    def folders(self) -> list[Path]:
        names = [*self.workspace.folders] or [self.workspace.root_uri]
        return [path for name in names if name and (path := path_of(name))]

    def not_run(self) -> None:
        if self._execute is None and not self._has_explained:
            self._has_explained = True
            self.inform(NOT_RUNNING)

    def inform(self, message: str) -> None:
        params = types.ShowMessageParams(types.MessageType.Info, f"jaxlint: {message}")
        self.window_show_message(params)

    def warn(self, message: str) -> None:
        params = types.ShowMessageParams(types.MessageType.Warning, f"jaxlint: {message}")
        self.window_show_message(params)

    def show(self, path: Path) -> None:
        diagnostics = [self.diagnostic(finding) for finding in self.session.findings_in(path)]
        if gap := self.session.gap_in(path):
            diagnostics.append(self._gap(gap))
        params = types.PublishDiagnosticsParams(self.uri_of(path), diagnostics)
        self.text_document_publish_diagnostics(params)

    def uri_of(self, path: Path | str) -> str:
        absolute = Path(os.path.abspath(path))
        return self.uris.get(absolute) or absolute.as_uri()

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        page = registry.page_path(finding.rule)
        related = [
            types.DiagnosticRelatedInformation(
                types.Location(self.uri_of(item.location.path), self.range_of(item.location)),
                item.message,
            )
            for item in finding.related
            if item.location.cell is None
        ]
        return types.Diagnostic(
            self.range_of(finding.location),
            prose.describe(finding),
            severity=_SEVERITIES[finding.severity],
            code=finding.rule,
            code_description=types.CodeDescription(page.as_uri()) if page else None,
            source="jaxlint",
            related_information=related or None,
        )

    def range_of(self, place: Location) -> types.Range:
        lines = self.session.lines(place.path)
        start = self.position(lines, place.line, place.column)
        return types.Range(start, self.position(lines, place.end_line, place.end_column))

    def position(self, lines: Sequence[str], line: int, column: int) -> types.Position:
        before = lines[line - 1][: column - 1] if 0 < line <= len(lines) else ""
        return types.Position(
            max(line - 1, 0), self.workspace.position_codec.client_num_units(before)
        )

    def _gap(self, result: FileResult) -> types.Diagnostic:
        stop = result.stopped_at
        place = stop if stop and stop.path == result.path else Location(result.path, 1, 1, 1, 200)
        parts = [f"{summary.HEADINGS[result.status]}: {result.reason}", result.suggestion]
        return types.Diagnostic(
            self.range_of(place),
            "\n".join(filter(None, parts)),
            severity=types.DiagnosticSeverity.Information,
            source="jaxlint",
        )


def path_of(uri: str) -> Path | None:
    name = uris.to_fs_path(uri) if uri.startswith("file:") else None
    return Path(os.path.realpath(name)) if name else None
