from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject
from jaxlint.rule.syntax import SourceFile, removals, scopes, syntax

from .uses import Removal, uses_in


def propose(subject: Subject) -> Iterator[Fix]:
    removal, source = removals.table().get(subject.facts.get("what", "")), subject.source
    uses = uses_in(source, lambda other: other is removal)
    here = (use for use in uses if source.locate(use.frame(source)) == subject.finding.location)
    if (use := next(here, None)) is None:
        return
    removal, node = use.removal, use.node
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from _mend_import(source, node, removal)
        return
    if not removal.replacement:
        return
    if removal.setting:
        statement = source.parents[node]
        if isinstance(statement, ast.Expr) and all(map(_has_no_effect, syntax.children(node))):
            yield from _dropping(source, statement, f"`{removal.setting}`", removal.remark or None)
        return
    if isinstance(node, ast.Call):
        title, edit = _mend_argument(source, node, removal)
    elif removal.replacement.startswith("lambda"):
        title, edit = f"replace `{removal.what}`", _inline(source, node, removal.replacement)
    else:
        title = f"use `{removal.replacement}`"
        edit = _with_code(Edit(source), node, ast.parse(removal.replacement, mode="eval").body, {})
    if edit:
        yield Fix(title, edit, risk=removal.remark or None)


def _dropping(source: SourceFile, statement: ast.stmt, what: str, risk: str | None) -> list[Fix]:
    # The second is for a statement with comments, which have to stay.
    edits = (Edit(source).remove(statement), Edit(source).replace(statement, "pass"))
    return [Fix(f"drop {what}", edit, risk=risk) for edit in edits]


def _mend_argument(source: SourceFile, call: ast.Call, removal: Removal) -> tuple[str, Edit | None]:
    keywords = {keyword.arg: keyword for keyword in call.keywords}
    keyword = keywords[removal.keyword]
    if removal.replacement == removals.LEAVE_OUT:
        edit = Edit(source).remove_argument(call, keyword)
        return f"drop `{keyword.arg}`", edit if _has_no_effect(keyword.value) else None
    edit = Edit(source).rename_keyword(call, keyword, removal.replacement)
    return f"pass `{removal.replacement}`", None if removal.replacement in keywords else edit


def _inline(source: SourceFile, name: ast.expr | ast.stmt, replacement: str) -> Edit | None:
    """Put the body of the table's lambda in the place of the call."""
    function, call = ast.parse(replacement, mode="eval").body, source.call_of(name)
    assert isinstance(function, ast.Lambda)
    if call is None or any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    parameters = [parameter.arg for parameter in function.args.args]
    given = dict(zip(parameters, call.args, strict=False))
    given |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
    defaults = dict(zip(parameters[::-1], function.args.defaults[::-1], strict=False))
    if len(given) != len(syntax.arguments(call)) or {*given, *defaults} != set(parameters):
        return None
    # Whatever may have an effect must still be evaluated once, and in the same order.
    reads = sorted(
        (node for node in ast.walk(function.body) if isinstance(node, ast.Name)),
        key=scopes.start_of,
    )
    effects = [parameter for parameter, value in given.items() if not _has_no_effect(value)]
    if [read.id for read in reads if read.id in effects] != effects:
        return None
    # The body's own lambdas must not capture a name of the caller's.
    inner = {node.arg for node in ast.walk(function.body) if isinstance(node, ast.arg)}
    if any(getattr(node, "id", None) in inner for node in ast.walk(call)):
        return None
    edit = Edit(source)
    values = {parameter: ast.unparse(value) for parameter, value in defaults.items()}
    values |= {parameter: edit.keep(value) for parameter, value in given.items()}
    if isinstance(function.body, ast.Name):
        values[function.body.id] = edit.operand(given[function.body.id])
    return _with_code(edit, call, function.body, values)


def _with_code(edit: Edit, node: ast.AST, code: ast.expr, values: dict[str, str]) -> Edit:
    """Replace `node`, spelling the names in `code` as the file does."""

    class Spelling(ast.NodeTransformer):
        def visit_Attribute(self, attribute: ast.Attribute) -> ast.AST:
            dotted = ast.unparse(attribute)
            if removals.names_in(dotted) == [dotted]:
                return ast.Name(edit.name(dotted, node))
            return self.generic_visit(attribute)

        def visit_Name(self, name: ast.Name) -> ast.AST:
            return ast.Name(values.get(name.id, name.id))

    text = ast.unparse(Spelling().visit(code)).replace("'", '"')
    # `-inf ** 2` is not the square of `-inf`.
    is_operand = isinstance(edit.source.parents[node], ast.BinOp | ast.Attribute)
    return edit.replace(node, f"({text})" if isinstance(code, ast.UnaryOp) and is_operand else text)


def _mend_import(
    source: SourceFile, statement: ast.Import | ast.ImportFrom, removal: Removal
) -> Iterator[Fix]:
    """The file's own name for it stays, since other files may import that."""
    imported = {alias: syntax.imported(statement, alias) for alias in statement.names}
    moved = [a for a, each in imported.items() if f"{each.loaded}.".startswith(f"{removal.name}.")]
    kept = [alias for alias in statement.names if alias not in moved]
    lines = [_import_of(statement, kept)] if kept else []
    if removals.names_in(removal.replacement) == [removal.replacement]:
        title, risk = f"import `{removal.replacement}`", removal.remark or None
        lines.append(_moved_import(statement, moved, removal))
    elif any(a.name == "*" or scopes.uses(source, imported[a].name, statement) for a in moved):
        return
    else:
        title, risk = f"drop the import of `{removal.name}`", None
    if not lines:
        yield from _dropping(source, statement, f"the import of `{removal.name}`", None)
        return
    edit = Edit(source).replace(statement, lines[0])
    for line in lines[1:]:
        edit.insert_after(statement, line)
    yield Fix(title, edit, risk=risk)


def _moved_import(
    statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias], removal: Removal
) -> str:
    names, module = [], ""
    for alias in aliases:
        old = syntax.imported(statement, alias)
        new = removal.replacement + old.loaded.removeprefix(removal.name)
        if isinstance(statement, ast.Import):
            names.append(ast.alias(new, alias.asname))
        else:
            module, _, name = new.rpartition(".")
            names.append(ast.alias(name, None if name == old.name else old.name))
    return ast.unparse(ast.ImportFrom(module, names, 0) if module else ast.Import(names))


def _import_of(statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> str:
    if isinstance(statement, ast.Import):
        return ast.unparse(ast.Import(aliases))
    return ast.unparse(ast.ImportFrom(statement.module, aliases, 0))


def _has_no_effect(node: ast.AST) -> bool:
    acts = (n for n in ast.walk(node) if isinstance(n, ast.Call | ast.NamedExpr | ast.Yield))
    return all(ast.unparse(act) in ("jax.devices()", "jax.local_devices()") for act in acts)
