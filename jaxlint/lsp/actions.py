"""Code actions: a fix, which is re-checked once it is chosen, and a suppression."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from lsprotocol import types

from jaxlint import fixes, registry
from jaxlint.findings import Finding
from jaxlint.lsp.editor import Server
from jaxlint.lsp.suppress import suppression
from jaxlint.lsp.text import lines_of
from jaxlint.source.syntax import common_ends

FIX = "jaxlint.fix"
_QUICK_FIX = types.CodeActionKind.QuickFix


def offered(
    server: Server, path: Path, asked: types.CodeActionParams
) -> Sequence[types.CodeAction | types.Command]:
    # Kinds form a tree, whose root is the empty one.
    if {"", _QUICK_FIX.value}.isdisjoint(asked.context.only or [""]):
        return []
    start, end = asked.range.start, asked.range.end
    # A selection of whole lines ends at the start of the next.
    last_line = end.line if end.character == 0 and end.line > start.line else end.line + 1
    actions = [
        action
        for finding in server.session.findings_in(path)
        if finding.line <= last_line and start.line < finding.location.end_line
        if finding.rule not in (registry.SYNTAX_ERROR, registry.UNUSED_SUPPRESSION)
        for action in _actions_for(server, path, finding)
    ]
    if server.supports("text_document.code_action.code_action_literal_support"):
        return actions
    return [action.command for action in actions if action.command]


def _actions_for(server: Server, path: Path, finding: Finding) -> Iterator[types.CodeAction]:
    text, diagnostics = server.session.documents[path].text, [server.diagnostic(finding)]
    can_fix = server.may_run(path) and server.supports("workspace.apply_edit")
    if can_fix and fixes.has_candidate(finding, server.session.options_for(path, text)):
        title = f"Try to fix {finding.rule}"
        arguments = [server.uri_of(path), *_key(finding)]
        command = types.Command(title=title, command=FIX, arguments=arguments)
        yield types.CodeAction(title, _QUICK_FIX, diagnostics, command=command)
    if found := suppression(finding, lines_of(text)):
        line, column, comment = found
        at = server.position(text, line, column)
        edit = server.workspace_edit(path, types.TextEdit(types.Range(at, at), comment))
        yield types.CodeAction(f"Suppress {finding.rule} here", _QUICK_FIX, diagnostics, edit=edit)


async def fix(server: Server, path: Path, key: tuple[str, int, int]) -> None:
    session, text = server.session, server.session.documents[path].text
    finding = next((found for found in session.findings_in(path) if _key(found) == key), None)
    if finding is None or not server.may_run(path):
        return
    held = await session.with_workers(path, lambda *given: fixes.alternatives(finding, *given))
    best = next((option for option in held or () if set(option.texts) == {path}), None)
    if held is None:
        server.warn("the fix's check did not finish, so nothing was changed")
    elif best is None:
        server.warn(f"no fix for this {finding.rule} passed its check, so nothing was changed")
    elif path not in session.documents or session.documents[path].text != text:
        server.warn("the file changed while the fix was checked, so it was left alone")
    else:
        edit = server.workspace_edit(path, _edit(server, text, best.texts[path]))
        params = types.ApplyWorkspaceEditParams(edit, best.title)
        if (await server.workspace_apply_edit_async(params)).applied:
            risk = best.risk and f"Check it: {best.risk}"
            server.inform(". ".join(filter(None, [best.title, best.saving, risk])))
        else:
            server.warn("the editor did not apply the fix")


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
    replaced = types.Range(server.position(before, head + 1, 1), server.position(before, *end))
    return types.TextEdit(replaced, "".join(new[head : len(new) - tail]))
