"""The Language Server Protocol, as a layer over a `Session`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types

from jaxlint.engine import baseline
from jaxlint.engine.options import Options
from jaxlint.lsp import actions, lifecycle
from jaxlint.lsp.editor import Server, path_of

_SETTINGS_FILES = ("pyproject.toml", baseline.USUAL_NAME)


def serve(options: Options) -> int:
    server = Server(options)
    _add_lifecycle(server)
    _add_workspace(server)
    _add_documents(server)
    _add_requests(server)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # A stray print must not garble them.
    server.start_io(sys.stdin.buffer, replies)
    return 0 if server.protocol.is_shut_down else 1


def _add_lifecycle(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        lifecycle.end_with(params.process_id)
        if (root := server.workspace.root_uri) and not params.workspace_folders:
            server.workspace.add_folder(types.WorkspaceFolder(root, ""))
        # Paths in messages, and projects with no marker of their own, count from here.
        for folder in filter(Path.is_dir, server.folders()[:1]):
            os.chdir(folder)
        server.configure(params.initialization_options)

    @server.feature(types.SHUTDOWN)
    def shutdown(_params: None) -> None:
        server.session.stop()


def _add_workspace(server: Server) -> None:
    @server.feature(types.INITIALIZED)
    def watch_settings(_params: types.InitializedParams) -> None:
        if server.supports("workspace.did_change_watched_files.dynamic_registration"):
            watchers = [types.FileSystemWatcher(f"**/{name}") for name in _SETTINGS_FILES]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            wish = types.Registration("settings", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            server.client_register_capability(types.RegistrationParams([wish]))

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configured(params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and "jaxlint" in params.settings:
            server.configure(params.settings)
            server.session.check_all()

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(_params: types.DidChangeWatchedFilesParams) -> None:
        server.session.check_all()

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def changed_folders(_params: types.DidChangeWorkspaceFoldersParams) -> None:
        server.session.check_all()


def _add_documents(server: Server) -> None:
    session = server.session

    def take_text(uri: str) -> None:
        path, document = path_of(uri), server.workspace.get_text_document(uri)
        if path is None or path.suffix == ".ipynb":
            return
        if path.suffix == ".py" or document.language_id == "python":
            server.uris[path] = uri
            take = session.changed if path in session.documents else session.opened
            take(path, document.source)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        take_text(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        take_text(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            (session.saved if path in session.documents else session.file_changed)(path)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if path := server.open_file_at(params.text_document.uri):
            del server.uris[path]
            session.closed(path)


def _add_requests(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        path = server.open_file_at(params.text_document.uri)
        kinds = server.supports("text_document.hover.content_format")
        kind = kinds[0] if kinds else types.MarkupKind.PlainText
        is_markdown = kind == types.MarkupKind.Markdown
        text = path and await server.session.shapes_on(path, params.position.line + 1, is_markdown)
        return types.Hover(types.MarkupContent(kind, text)) if text else None

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def code_actions(params: types.CodeActionParams) -> Sequence[types.CodeAction | types.Command]:
        path = server.open_file_at(params.text_document.uri)
        return actions.offered(server, path, params) if path else []

    @server.command(actions.FIX)
    async def fix(uri: str, rule: str, line: int, column: int) -> None:
        if path := server.open_file_at(uri):
            await actions.fix(server, path, (rule, line, column))
