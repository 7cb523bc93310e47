"""The Language Server Protocol, as a layer over a `Session`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from lsprotocol import types

from jaxlint.engine import Options
from jaxlint.server import actions
from jaxlint.server.editor import Server, path_of


def serve(options: Options) -> int:
    server = Server(options)
    _add_lifecycle(server)
    _add_documents(server)
    _add_requests(server)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # A stray print must not garble them.
    try:
        server.start_io(sys.stdin.buffer, replies)
    finally:
        server.session.close()
    return 0 if server.is_shut_down else 1


def _add_lifecycle(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        # Paths in messages, and projects with no marker of their own, count from here.
        for folder in filter(Path.is_dir, server.folders()[:1]):
            os.chdir(folder)
        server.configure(params.initialization_options)

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configured(params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and "jaxlint" in params.settings:
            server.configure(params.settings)
            server.session.check_all()

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(_params: types.DidChangeWatchedFilesParams) -> None:
        server.session.check_all()

    @server.feature(types.SHUTDOWN)
    def shutdown(_params: None) -> None:
        server.is_shut_down = True


def _add_documents(server: Server) -> None:
    session = server.session

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        path = path_of(document.uri)
        if (
            path
            and path.suffix != ".ipynb"
            and (path.suffix == ".py" or document.language_id == "python")
        ):
            server.uris[path] = document.uri
            session.opened(path, document.text)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        path = path_of(params.text_document.uri)
        if path and path in session.documents and params.content_changes:
            session.changed(path, params.content_changes[-1].text)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            (session.saved if path in session.documents else session.file_changed)(path)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        path = path_of(params.text_document.uri)
        if path and path in session.documents:
            session.closed(path)
            del server.uris[path]


def _add_requests(server: Server) -> None:
    session = server.session

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        path = path_of(params.text_document.uri)
        text = path and await session.shapes_on(path, params.position.line + 1)
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None

    kinds = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, kinds)
    def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        path = path_of(params.text_document.uri)
        return (
            actions.offered(server, path, params.range)
            if path in session.documents and path
            else []
        )

    @server.command(actions.FIX)
    async def fix(uri: str, rule: str, line: int, column: int) -> None:
        if (path := path_of(uri)) and path in session.documents:
            await actions.fix(server, path, (rule, line, column))
