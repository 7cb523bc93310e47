"""The editor at the other end: what it allows and understands, and findings in its terms."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from jaxlint import __version__, registry
from jaxlint.engine.options import Options
from jaxlint.errors import JaxlintError
from jaxlint.findings import FileResult, Finding, Location
from jaxlint.lsp.lifecycle import AnsweringProtocol
from jaxlint.lsp.options import EditorOptions
from jaxlint.lsp.session import Session
from jaxlint.lsp.text import text_before
from jaxlint.report import prose, summary

NOT_RUNNING = (
    "only the source is checked, which misses most hazards. To let it dry-run this "
    "workspace's code, set its option `execute`."
)
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Server(LanguageServer):
    protocol: AnsweringProtocol

    def __init__(self, options: Options) -> None:
        # Whole texts, because pygls applies a change to the wrong line after a form feed.
        sync = types.TextDocumentSyncKind.Full
        super().__init__("jaxlint", __version__, sync, protocol_cls=AnsweringProtocol)
        self.session = Session(self, options)
        # The editor's name for each open file. If links give it two, the one last edited.
        self.uris: dict[Path, str] = {}
        self._shown_at: dict[Path, str] = {}
        self._given, self._chosen = options, EditorOptions()
        self._has_explained = False

    def shutdown(self) -> None:
        """pygls would wait for the thread that reads standard input, and so outlive a signal."""
        self.session.close()

    def supports(self, capability: str) -> Any:
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = found and getattr(found, name)
        return found

    def configure(self, given: Any) -> None:
        given = given.get("jaxlint", given) if isinstance(given, dict) else None
        try:
            self._chosen.update(given if isinstance(given, dict) else {})
        except JaxlintError as error:
            self.warn(str(error))
        python = self._chosen.python or self._given.python
        self.session.options = dataclasses.replace(self._given, python=python)

    def may_run(self, path: Path) -> bool:
        has_workspace = self.workspace.root_uri or self.workspace.folders
        return self._chosen.may_run(path, self.folders() if has_workspace else None)

    def folders(self) -> list[Path]:
        return [path for f in self.workspace.folders.values() if (path := path_of(f.uri))]

    def not_run(self) -> None:
        if self._chosen.execute is None and not self._has_explained:
            self._has_explained = True
            self.inform(NOT_RUNNING)

    def inform(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"jaxlint: {message}"))

    def warn(self, message: str) -> None:
        self.inform(message, types.MessageType.Warning)

    def show(self, path: Path) -> None:
        findings = self.session.findings_in(path)
        diagnostics = [self.diagnostic(finding) for finding in findings]
        gap = self.session.gap_in(path)
        # A stop that is a finding is shown once, as that.
        rules = (registry.UNCHECKED, gap and gap.stop and gap.stop.kind)
        if gap and not any(finding.rule in rules for finding in findings):
            diagnostics.append(self._gap(gap))
        uri, publish = self.uri_of(path), self.text_document_publish_diagnostics
        if (earlier := self._shown_at.get(path, uri)) != uri:
            publish(types.PublishDiagnosticsParams(earlier, []))
        self._shown_at[path] = uri
        publish(types.PublishDiagnosticsParams(uri, diagnostics, self._version_of(uri)))

    def uri_of(self, path: Path | str) -> str:
        absolute = Path(os.path.abspath(path))
        return self.uris.get(absolute) or absolute.as_uri()

    def open_file_at(self, uri: str) -> Path | None:
        return next((path for path, name in self.uris.items() if name == uri), None)

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        shows_related = self.supports("text_document.publish_diagnostics.related_information")
        shows_pages = self.supports("text_document.publish_diagnostics.code_description_support")
        page = registry.page_path(finding.rule) if shows_pages else None
        related = [
            types.DiagnosticRelatedInformation(
                types.Location(self.uri_of(item.location.path), self._range_of(item.location)),
                item.message,
            )
            for item in finding.related
            if shows_related and item.location.cell is None
        ]
        return types.Diagnostic(
            self._range_of(finding.location),
            prose.describe(finding, with_related=not shows_related),
            severity=_SEVERITIES[finding.severity],
            code=finding.rule,
            code_description=types.CodeDescription(page.as_uri()) if page else None,
            source="jaxlint",
            related_information=related or None,
        )

    def workspace_edit(self, path: Path, edit: types.TextEdit) -> types.WorkspaceEdit:
        """With the version where possible, so that the editor refuses it for another text."""
        uri = self.uri_of(path)
        if not self.supports("workspace.workspace_edit.document_changes"):
            return types.WorkspaceEdit({uri: [edit]})
        document = types.OptionalVersionedTextDocumentIdentifier(uri, self._version_of(uri))
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(document, [edit])])

    def position(self, text: str, line: int, column: int) -> types.Position:
        units = self.workspace.position_codec.client_num_units(text_before(text, line, column))
        return types.Position(max(line - 1, 0), units)

    def _range_of(self, place: Location) -> types.Range:
        text = self.session.text_of(place.path)
        start = self.position(text, place.line, place.column)
        return types.Range(start, self.position(text, place.end_line, place.end_column))

    def _version_of(self, uri: str) -> int | None:
        return self.workspace.get_text_document(uri).version

    def _gap(self, result: FileResult) -> types.Diagnostic:
        stop = result.stopped_at
        place = stop if stop and stop.path == result.path else Location(result.path, 1, 1, 1, 200)
        parts = [f"{summary.HEADINGS[result.status]}: {result.reason}", result.suggestion]
        return types.Diagnostic(
            self._range_of(place),
            "\n".join(filter(None, parts)),
            severity=types.DiagnosticSeverity.Information,
            source="jaxlint",
        )


def path_of(uri: str) -> Path | None:
    name = uris.to_fs_path(uri.replace("file://localhost/", "file:///", 1))
    return Path(os.path.realpath(name)) if name else None
