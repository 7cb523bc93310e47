"""The language server, through a real client."""

import ast
import asyncio
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest_lsp
from lsprotocol import types
from pytest_lsp import ClientServerConfig, client_capabilities

from conftest import WAIT_FOR_GO
from jaxlint.findings import Finding, Location
from jaxlint.lsp.suppress import suppression
from jaxlint.lsp.text import line_moves, text_before

HEAD = "import jax\nimport jax.numpy as jnp\n"
IN_SOURCE = HEAD + "for _ in range(99):\n    s = '😀é'; jax.grad(jnp.sin)(1.0)\n"
IN_TRACE = HEAD + (
    "\f\n"
    "column, row = jnp.ones((4096, 1)), jnp.ones(4096)\n"
    "s = '😀é'; table = jnp.where(column > 0, row, 0.0)\n"
)
FIXABLE = HEAD + (
    "def step(c, x):\n    return jnp.sin(x * jnp.ones((512, 512))) + c, None\n"
    "def loss(xs):\n    return jax.lax.scan(step, jnp.ones((512, 512)), xs)[0].sum()\n"
    "jax.jit(jax.grad(loss))(jnp.ones(999))"
)
PATIENCE = 120


class Editor:
    def __init__(self, client, project):
        self.client, self.project, self.registered = client, project, []

        @client.feature(types.CLIENT_REGISTER_CAPABILITY)
        def register(params):
            self.registered += params.registrations

    async def start(self, encoding="utf-16", **settings):
        capabilities = client_capabilities("visual-studio-code")
        capabilities.general.position_encodings = [encoding]
        await self.client.initialize_session(
            types.InitializeParams(
                capabilities,
                root_uri=self.project.root.as_uri(),
                initialization_options={"python": sys.executable, **settings},
            )
        )

    def uri(self, name):
        return (self.project.root / name).as_uri()

    def document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def open(self, text, name="a b.py"):
        self.project.write(name, text)
        item = types.TextDocumentItem(self.uri(name), "python", 1, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, text, name="a b.py"):
        self.client.diagnostics.pop(self.uri(name), None)
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(2, self.uri(name)),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def save(self, text, name="a b.py"):
        self.type(text, name)
        self.project.write(name, text)
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.document(name)))

    async def shows(self, *codes, name="a b.py"):
        def shown():
            found = self.client.diagnostics.get(self.uri(name))
            return found is not None and [item.code for item in found] == list(codes)

        await until(shown)
        return self.client.diagnostics[self.uri(name)]

    async def actions(self, diagnostic, name="a b.py", only=None):
        context = types.CodeActionContext([diagnostic], only)
        params = types.CodeActionParams(self.document(name), diagnostic.range, context)
        return await self.client.text_document_code_action_async(params)

    async def hover(self, line, name="a b.py"):
        params = types.HoverParams(self.document(name), types.Position(line, 0))
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    def workers(self):
        def below(pid):
            files = Path(f"/proc/{pid}/task").glob("*/children")
            return [int(child) for file in files for child in file.read_text().split()]

        servers = below(self.client._server.pid)
        return servers, [child for server in servers for child in below(server)]


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.02)


@pytest_lsp.fixture(config=ClientServerConfig([sys.executable, "-m", "jaxlint", "server"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    yield
    await lsp_client.shutdown_session()


def span(item):
    return item.range.start.line, item.range.start.character, item.range.end.character


async def test_the_source_is_checked_as_it_is_typed(client, project):
    editor = Editor(client, project)
    await editor.start()
    editor.open(HEAD)
    await editor.shows()
    editor.type(IN_SOURCE)
    (diagnostic,) = await editor.shows("unjitted-grad")
    assert span(diagnostic) == (3, 15, 37)
    assert diagnostic.code_description.href.endswith("unjitted_grad/README.md")

    editor.type(IN_SOURCE + "def half(")
    await editor.shows("syntax-error")
    editor.type(IN_SOURCE)
    await editor.shows("unjitted-grad")
    assert not await editor.actions(diagnostic, only=["source.fixAll"])
    (change,) = (await editor.actions(diagnostic))[-1].edit.document_changes
    assert change.text_document.version == 2
    (edit,) = change.edits
    assert span(edit) == (3, 37, 37)
    editor.type(IN_SOURCE.rstrip() + edit.new_text)
    await editor.shows()


async def test_a_file_that_is_open_under_two_names_follows_the_one_edited(client, project):
    editor = Editor(client, project)
    await editor.start()
    editor.open(IN_SOURCE)
    (diagnostic,) = await editor.shows("unjitted-grad")
    (project.root / "link.py").symlink_to("a b.py")
    editor.open(IN_SOURCE, "link.py")
    await editor.shows("unjitted-grad", name="link.py")
    await editor.shows()
    assert not await editor.actions(diagnostic)

    client.text_document_did_close(types.DidCloseTextDocumentParams(editor.document("link.py")))
    await editor.shows(name="link.py")
    editor.type(IN_SOURCE)
    await editor.shows("unjitted-grad")


async def test_a_plain_editor_gets_only_what_it_understands(client, project):
    editor, name = Editor(client, project), "c# 100%25/a.py"
    folder = types.WorkspaceFolder(editor.uri("c# 100%25"), "")
    await client.initialize_session(
        types.InitializeParams(
            types.ClientCapabilities(),
            root_uri=folder.uri,
            workspace_folders=[folder],
            initialization_options={"python": sys.executable, "execute": True},
        )
    )
    editor.open(IN_TRACE, name)
    (diagnostic,) = await editor.shows("where-broadcast", name=name)
    assert "a.py:5:29: shape (4096, 1)\n" in diagnostic.message
    assert not (diagnostic.related_information or diagnostic.code_description)
    assert "- jnp.where(column > 0, row, 0.0): f32[4096,4096] 64.0" in await editor.hover(4, name)
    assert not await editor.actions(diagnostic, name)
    assert not editor.registered

    removal = types.WorkspaceFoldersChangeEvent(added=[], removed=[folder])
    client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(removal))
    await editor.shows(name=name)


def test_every_request_is_answered_and_the_server_ends_with_its_editor(project):
    command = ["sh", "-c", '"$@"; :', "sh", sys.executable, "-m", "jaxlint", "server"]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as editor:

        def error_for(method, params=None):
            body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            editor.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            reply = {}
            while "id" not in reply:
                assert select.select([editor.stdout], [], [], PATIENCE)[0]
                length, _type, _blank = (editor.stdout.readline() for _ in range(3))
                reply = json.loads(editor.stdout.read(int(length.split()[1])))
            return reply.get("error", {}).get("code")

        assert error_for("shutdown") == types.ErrorCodes.ServerNotInitialized
        assert error_for("initialize", {"processId": editor.pid, "capabilities": {}}) is None
        assert error_for("textDocument/hover", {}) == types.ErrorCodes.InvalidParams
        assert error_for("shutdown") is None
        assert error_for("shutdown") == types.ErrorCodes.InvalidRequest
        editor.kill()
        assert select.select([editor.stdout], [], [], PATIENCE)[0]
        assert editor.stdout.read() == b""


async def test_columns_follow_the_agreed_encoding(client, project):
    editor = Editor(client, project)
    await editor.start(encoding="utf-8")
    editor.open(IN_SOURCE)
    assert span((await editor.shows("unjitted-grad"))[0]) == (3, 18, 40)


async def test_no_code_runs_until_the_workspace_opts_in(client, project, tmp_path):
    editor = Editor(client, project)
    await editor.start()
    editor.open(IN_TRACE)
    await until(lambda: client.messages)
    assert "set its option `execute`" in client.messages[0].message

    def configure(execute):
        settings = {"jaxlint": {"execute": execute}}
        client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))

    configure([str(tmp_path / "elsewhere")])
    editor.save(IN_TRACE)
    await editor.shows()
    assert editor.workers() == ([], [])
    configure([str(project.root)])
    await editor.shows("where-broadcast")
    configure(False)
    await editor.shows()


async def test_traced_findings_and_hover_follow_edits(client, project):
    editor = Editor(client, project)
    await editor.start(execute=True)
    editor.open(IN_TRACE)
    (diagnostic,) = await editor.shows("where-broadcast")
    assert span(diagnostic) == (4, 19, 50)
    related = [(span(r.location), r.message) for r in diagnostic.related_information]
    assert related == [((4, 29, 39), "shape (4096, 1)"), ((4, 41, 44), "shape (4096,)")]
    assert "`jnp.where(column > 0, row, 0.0)`: `f32[4096,4096]` 64.0 MiB" in await editor.hover(4)

    editor.type("# One.\n" + IN_TRACE.replace("\f", "# Two.\n"))
    assert span((await editor.shows("where-broadcast"))[0]) == (6, 19, 50)
    assert "f32[4096,4096]" in await editor.hover(6)
    assert await editor.hover(4) is None
    editor.type(IN_TRACE.replace("row, 0.0", "column, 0.0"))
    await editor.shows()

    editor.save(HEAD + "jnp.ones(3)\nopen('absent.csv')\n")
    (gap,) = await editor.shows(None)
    assert gap.range.start.line == 3
    assert gap.message.startswith("partly traced: the script stopped at line 4")


async def test_saving_a_module_traces_the_script_that_imports_it(client, project):
    editor = Editor(client, project)
    await editor.start(execute=True)
    editor.open("SHAPE = (4096,)\n", "sizes.py")
    editor.open(IN_TRACE.replace("(4096, 1)", "__import__('sizes').SHAPE"))
    async with asyncio.timeout(PATIENCE):
        while not await editor.hover(4):
            await asyncio.sleep(0.05)
    editor.save("SHAPE = (4096, 1)\n", "sizes.py")
    await editor.shows("where-broadcast")


async def test_stale_runs_and_lost_workers_do_not_stop_it(client, project):
    project.configure(f"time-limit = {10 * PATIENCE}")
    editor = Editor(client, project)
    await editor.start(execute=True)
    editor.open(HEAD + "import threading\nthreading.Event().wait()\n")
    await until(lambda: editor.workers()[1])
    warm, stale = editor.workers()
    editor.save(IN_TRACE)
    await editor.shows("where-broadcast")
    assert editor.workers() == (warm, [])
    assert not os.path.exists(f"/proc/{stale[0]}")

    editor.save(HEAD + "import ctypes\nctypes.string_at(0)\njnp.ones(3) + 1\n")
    assert "crashed" in (await editor.shows("unchecked"))[0].message
    os.kill(warm[0], signal.SIGKILL)
    await until(lambda: ") Z " in Path(f"/proc/{warm[0]}/stat").read_text())
    editor.save(IN_TRACE)
    await editor.shows("where-broadcast")


async def test_a_quick_fix_is_checked_and_goes_to_the_buffer(client, project):
    editor, edits = Editor(client, project), []

    @client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply(params):
        edits.extend(params.edit.document_changes[0].edits)
        return types.ApplyWorkspaceEditResult(applied=True)

    text = FIXABLE.replace("\n", "\r\n")
    await editor.start(execute=True)
    editor.open(text)
    offered = await editor.actions(*await editor.shows("scan-residuals"))
    assert offered[0].title == "Try to fix scan-residuals"
    # lsprotocol's client flattens an action's command to its `repr`.
    params = types.ExecuteCommandParams(
        **ast.literal_eval(offered[0].command.replace("'title'", "'work_done_token'"))
    )
    await client.workspace_execute_command_async(params)
    assert (project.root / "a b.py").read_bytes() == text.encode()

    (edit,), lines = edits, text.splitlines(keepends=True)
    assert "jax.checkpoint" in edit.new_text
    assert edit.new_text.count("\n") == edit.new_text.count("\r\n")
    lines[edit.range.start.line : edit.range.end.line] = [edit.new_text]
    editor.save("".join(lines))
    await editor.shows()
    assert "MiB" in client.messages[-1].message


async def test_bad_settings_are_told_once(client, project):
    project.configure("selct = []")
    editor = Editor(client, project)
    await editor.start(execute=False)
    editor.open(HEAD)
    await editor.shows()
    editor.type(IN_SOURCE)
    await editor.shows()
    (message,) = client.messages
    assert "did you mean `select`?" in message.message

    (watching,) = editor.registered
    assert {"globPattern": "**/pyproject.toml"} in watching.register_options["watchers"]
    project.configure("")
    mended = types.FileEvent(editor.uri("pyproject.toml"), types.FileChangeType.Changed)
    client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([mended]))
    await editor.shows("unjitted-grad")


def test_a_suppression_goes_where_a_comment_can():
    def insertion(text, last_line=1):
        finding = Finding("r", "warning", Location("", 1, 1, last_line, 2), "", None, "source")
        return suppression(finding, text.split("\n"))

    assert insertion("f(x)  # jaxlint: ignore[q] why") == (1, 26, ", r")
    assert insertion("f('# jaxlint: ignore[q]')") == (1, 26, "  # jaxlint: ignore[r]")
    assert insertion("f('''a\nb''')", 2) == (2, 6, "  # jaxlint: ignore[r]")
    assert insertion("f(x) + \\\n  1") is None


def test_a_byte_order_mark_takes_a_column_of_the_first_line():
    assert [text_before("\ufeffab\rc\u2028d", line, 3) for line in (1, 2)] == [
        "\ufeffab",
        "c\u2028",
    ]


def test_lines_are_followed_through_distant_edits():
    assert line_moves(list("abcde"), list("xabdey")) == {1: 2, 2: 3, 4: 4, 5: 5}


async def test_a_files_own_findings_come_before_its_callers_have_run(client, project):
    editor = Editor(client, project)
    await editor.start(execute=True)
    project.write("caller.py", WAIT_FOR_GO + "import lib\nlib.table(8192)")
    editor.project.configure("time-limit = 600")
    table = "def table(n):\n    return jnp.where(jnp.ones((n, 1)) > 0, jnp.ones(n), 0.0)\n"
    editor.open(HEAD + table + "TABLE = table(4096)\n", "lib.py")
    (early,) = await editor.shows("where-broadcast", name="lib.py")
    assert "4096" in early.message
    project.write("go", "")
    await until(lambda: "8192" in client.diagnostics[editor.uri("lib.py")][0].message)
