"""Code actions: a fix, which is re-checked once it is chosen, and a suppression."""

from __future__ import annotations

import io
from pathlib import Path

from lsprotocol import types

from jaxlint import fixes, registry
from jaxlint.findings import Finding
from jaxlint.server.editor import Server
from jaxlint.server.suppress import suppression
from jaxlint.server.text import lines_of
from jaxlint.source.syntax import common_ends

FIX = "jaxlint.fix"
_QUICK_FIX = types.CodeActionKind.QuickFix


def offered(server: Server, path: Path, asked: types.Range) -> list[types.CodeAction]:
    text, uri, actions = server.session.documents[path].text, server.uri_of(path), []
    for finding in server.session.findings_in(path):
        is_here = (
            finding.line - 1 <= asked.end.line and asked.start.line < finding.location.end_line
        )
        if not is_here or finding.rule in registry.ENGINE_RULES:
            continue
        diagnostics, options = [server.diagnostic(finding)], server.session.options_for(path, text)
        if server.may_run(path) and fixes.has_candidate(finding, options):
            title = f"Try to fix {finding.rule}"
            command = types.Command(title=title, command=FIX, arguments=[uri, *_key(finding)])
            actions.append(types.CodeAction(title, _QUICK_FIX, diagnostics, command=command))
        if found := suppression(finding, lines_of(text)):
            at = server.position(lines_of(text), *found[:2])
            edit = types.WorkspaceEdit({uri: [types.TextEdit(types.Range(at, at), found[2])]})
            title = f"Suppress {finding.rule} here"
            actions.append(types.CodeAction(title, _QUICK_FIX, diagnostics, edit=edit))
    return actions


async def fix(server: Server, path: Path, key: tuple[str, int, int]) -> None:
    session = server.session
    document, text = session.documents[path], session.documents[path].text
    finding = next((found for found in session.findings_in(path) if _key(found) == key), None)
    if finding is None or not server.may_run(path):
        return
    held = await session.with_workers(path, lambda *given: fixes.alternatives(finding, *given))
    best = next(
        (alternative for alternative in held or () if set(alternative.texts) == {path}), None
    )
    if best is None:
        server.warn(f"no fix for this {finding.rule} passed its check, so nothing was changed")
    elif document.text != text:
        server.warn("the file changed while the fix was checked, so it was left alone")
    else:
        edit = types.WorkspaceEdit({server.uri_of(path): [_edit(server, text, best.texts[path])]})
        done = await server.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, best.title)
        )
        if done.applied:
            risk = best.risk and f"Check it: {best.risk}"
            server.inform(". ".join(filter(None, [best.title, best.saving, risk])))


def _key(finding: Finding) -> tuple[str, int, int]:
    return finding.rule, finding.line, finding.column


def _edit(server: Server, before: str, after: str) -> types.TextEdit:
    """Only the lines that differ, so that the cursor and folds elsewhere stay."""
    old, new = (
        io.StringIO(text.removeprefix("\ufeff"), newline="").readlines() for text in (before, after)
    )
    head, tail = common_ends(old, new)
    lines = lines_of(before)
    end = (len(old) - tail + 1, 1) if tail else (len(lines), len(lines[-1]) + 1)
    replaced = types.Range(types.Position(head, 0), server.position(lines, *end))
    return types.TextEdit(replaced, "".join(new[head : len(new) - tail]))
