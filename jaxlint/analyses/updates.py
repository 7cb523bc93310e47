"""Indexed updates, such as `x.at[i].set(v)`, whose results nothing uses."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jaxlint.analyses.jit_source import is_guarded
from jaxlint.source import flow
from jaxlint.source.file import Function, SourceFile, last_name

_METHODS = "add apply divide max min mul multiply power set subtract".split()
_MENTIONS_REFERENCES = re.compile(r"new_ref|_ref\b|\bRef\b|pallas|mutable_array|run_state")
_NAMES_A_REFERENCE = re.compile(r"(\b|_)refs?(\b|_)", re.IGNORECASE)


class DiscardedUpdate(NamedTuple):
    # The update itself, and the call whose result is lost. They differ for a "helper".
    update: ast.Call
    call: ast.Call
    form: Literal["statement", "unread", "nested", "helper"]
    # What is updated.
    array: ast.expr
    # Whether `array` may be one of JAX's references, which `set` does write to.
    may_be_reference: bool


def discarded_updates(source: SourceFile) -> Iterator[DiscardedUpdate]:
    if ".at[" not in source.text or source.is_test:
        return
    for update in source.calls_of(*_METHODS):
        array = _updated(update)
        for call, form in _losses(source, update) if array else ():
            if array and not (is_guarded(source, call) or _is_from_pandas(source, array)):
                is_reference = last_name(update.func) == "set" and _may_be_reference(source, array)
                yield DiscardedUpdate(update, call, form, array, is_reference)


def _updated(call: ast.AST) -> ast.expr | None:
    """The `x` of `x.at[i].set(v)`, and of a chain of such updates."""
    match call:
        case ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(array, "at")), method)):
            return (_updated(array) or array) if method in _METHODS else None
    return None


def _losses(
    source: SourceFile, update: ast.Call
) -> Iterator[tuple[ast.Call, Literal["statement", "unread", "nested", "helper"]]]:
    parent = source.parents[update]
    if _is_dropped(source, update):
        yield update, "statement"
    elif isinstance(parent, ast.Assign) and _is_never_read(source, parent):
        yield update, "unread"
    elif isinstance(parent, ast.ListComp | ast.IfExp) and _is_dropped(source, parent):
        yield update, "nested"
    elif isinstance(parent, ast.Lambda):
        mapping = source.parents[parent]
        is_map = isinstance(mapping, ast.Call) and last_name(mapping.func) in ("map", "tree_map")
        if is_map and _is_dropped(source, mapping):
            yield update, "nested"
    elif function := _function_that_only_returns(source, update):
        for call in source.calls_of(function.name):
            if isinstance(call.func, ast.Name) and _is_dropped(source, call):
                yield call, "helper"


def _is_dropped(source: SourceFile, expression: ast.AST) -> bool:
    statement = source.parents[expression]
    if not isinstance(statement, ast.Expr):
        return False
    cell = source.notebook.cell_at(statement.lineno) if source.notebook else None
    if cell is None or statement not in source.tree.body:
        return True
    # A notebook shows a cell's last expression, and may be timing any other.
    is_last = not any(
        s.lineno in cell.lines for s in source.tree.body if s.lineno > statement.lineno
    )
    is_timed = any(line.lstrip().startswith("%") for line in cell.written)
    return not (is_last or is_timed or cell.expects_error)


def _is_never_read(source: SourceFile, assignment: ast.Assign) -> bool:
    """Whether it binds a function's own variable, and nothing can read that afterwards."""
    target, around = assignment.targets[0], list(source.enclosing(assignment))
    function = next((outer for outer in around if isinstance(outer, Function)), None)
    if len(assignment.targets) > 1 or not isinstance(target, ast.Name):
        return False
    loops = [
        o
        for o in around[: around.index(function or source.tree)]
        if isinstance(o, ast.For | ast.While)
    ]
    # A loop's own variable is bound afresh on each turn.
    is_loop_variable = bool(loops) and any(
        last_name(node) == target.id for node in ast.walk(getattr(loops[0], "target", ast.Pass()))
    )
    if (function is None and not is_loop_variable) or target.id == "_":
        return False
    end = (assignment.end_lineno or 0, assignment.end_col_offset or 0)
    scope = function or source.tree
    declarations: list[ast.Global | ast.Nonlocal] = source.nodes_in(scope, ast.Global, ast.Nonlocal)
    if any(target.id in declaration.names for declaration in declarations):
        return False
    for node in source.nodes_in(scope, ast.Name):
        if node.id in ("locals", "vars", "eval"):
            return False
        if node.id == target.id and _is_read(source, node):
            outers = list(source.enclosing(node))
            is_closure = next((o for o in outers if isinstance(o, Function)), None) is not function
            comes_round = (
                not is_loop_variable and assignment not in outers and set(loops) & set(outers)
            )
            if is_closure or comes_round or (node.lineno, node.col_offset) >= end:
                return False
    return True


def _is_read(source: SourceFile, name: ast.Name) -> bool:
    return not isinstance(name.ctx, ast.Store) or isinstance(source.parents[name], ast.AugAssign)


def _function_that_only_returns(source: SourceFile, update: ast.Call) -> ast.FunctionDef | None:
    """The plain function that returns `update` and does nothing else."""
    statement = source.parents[update]
    function = source.parents.get(statement)
    if not isinstance(function, ast.FunctionDef) or function.decorator_list:
        return None
    if not any(_is_dropped(source, call) for call in source.calls_of(function.name)):
        return None
    *before, last = function.body[ast.get_docstring(function) is not None :]
    is_pure = all(
        isinstance(s, ast.Assign) and all(isinstance(t, ast.Name) for t in s.targets)
        for s in before
    )
    is_returned = isinstance(last, ast.Return) and (
        last is statement
        or (
            isinstance(last.value, ast.Name)
            and flow.assigned_values(source, last.value) == [update]
        )
    )
    # One that is jitted, or timed, is called for other reasons than its result.
    uses = (n for n in source.nodes(ast.Name) if n.id == function.name)
    only_called = all(getattr(source.parents[use], "func", None) is use for use in uses)
    is_unique = sum(f.name == function.name for f in source.nodes(ast.FunctionDef)) == 1
    return function if is_pure and is_returned and only_called and is_unique else None


def _origins(source: SourceFile, array: ast.expr) -> list[str]:
    """The functions that the array is assigned from. An unknown one is empty."""
    values = flow.assigned_values(source, array) if isinstance(array, ast.Name) else [array]
    return [source.qualified_name(getattr(value, "func", value)) or "" for value in values]


def _is_from_pandas(source: SourceFile, array: ast.expr) -> bool:
    """A cell of a data frame may hold a set, which `add` does change."""
    return "pandas" in source.text and not _is_made_by_jax(source, array)


def _is_made_by_jax(source: SourceFile, array: ast.expr) -> bool:
    origins = _origins(source, array)
    return bool(origins) and all(o.startswith(("jax.numpy.", "jax.random.")) for o in origins)


def _may_be_reference(source: SourceFile, array: ast.expr) -> bool:
    is_possible = _MENTIONS_REFERENCES.search(source.text) or _NAMES_A_REFERENCE.search(
        ast.unparse(array)
    )
    return bool(is_possible) and not _is_made_by_jax(source, array)
