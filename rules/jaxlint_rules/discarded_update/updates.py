"""Indexed updates, such as `x.at[i].set(v)`, whose results nothing uses."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jaxlint.rule import Frame, Sources
from jaxlint.rule.syntax import SourceFile, flow, is_guarded, last_name, uses_counter, uses_name

from .unread import is_benchmarked, is_never_read

_METHODS = "add apply divide max min mul multiply power set subtract".split()
_REFERENCES = (
    *("jax.Ref", "jax.array_ref", "jax.empty_ref", "jax.new_ref", "jax.ref"),
    *("jax.experimental.mutable_array", "jax.experimental.pallas", "jax._src.state"),
)


Form = Literal["statement", "unread", "nested", "helper"]


class DiscardedUpdate(NamedTuple):
    # The update itself, and the call whose result is lost. They differ for a "helper".
    update: Frame
    call: Frame
    form: Form
    # What is updated, as the source has it.
    array: str
    # Whether `array` may be one of JAX's references, which `set` does write to, or a data frame,
    # whose cell may hold a set.
    needs_trace: bool
    exemption: str | None


def discarded_updates(source: SourceFile) -> Iterator[DiscardedUpdate]:
    """Those that one file shows by itself."""
    if ".at[" not in source.text or source.is_test:
        return
    for update in source.calls_of(*_METHODS):
        array = _updated(update)
        for call, form in _losses(source, update) if array else ():
            assert array is not None
            is_open = _may_change_in_place(source, update) and not _is_made_by_jax(source, array)
            frames = source.frame_of(update), source.frame_of(call)
            exemption = _exemption(source, call, form)
            yield DiscardedUpdate(*frames, form, ast.unparse(array), is_open, exemption)


def discarded_by_caller(sources: Sources, inner: Frame, outer: Frame) -> DiscardedUpdate | None:
    """Two frames of a stack show the caller of a method, or of a function in another file."""
    source, caller = sources[inner.path], sources[outer.path]
    update = source.call_at(inner) if ".at[" in source.text else None
    array = _updated(update) if update else None
    function = _function_that_only_returns(source, update) if update and array else None
    call = caller.call_at(outer) if function and not caller.is_test else None
    if not (update and array and function and call) or last_name(call.func) != function.name:
        return None
    is_wrapped = function.decorator_list or (
        caller is source and not _is_only_called(source, function.name)
    )
    if is_wrapped or not _is_dropped(caller, call):
        return None
    frames = source.frame_of(update), caller.frame_of(call)
    return DiscardedUpdate(
        *frames, "helper", ast.unparse(array), True, _exemption(caller, call, "helper")
    )


def _exemption(source: SourceFile, call: ast.Call, form: Form) -> str | None:
    if is_guarded(source, call):
        return "the code is ready for it to raise an error"
    if form in ("unread", "helper") and is_benchmarked(source, call):
        return "it is run only to be timed"
    return None


def _updated(call: ast.AST) -> ast.expr | None:
    """The `x` of `x.at[i].set(v)`, and of a chain of such updates."""
    match call:
        case ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(array, "at")), method)):
            return (_updated(array) or array) if method in _METHODS else None
    return None


def _losses(source: SourceFile, update: ast.Call) -> Iterator[tuple[ast.Call, Form]]:
    parent = source.parents[update]
    if _is_dropped(source, update):
        yield update, "statement"
    elif isinstance(parent, ast.Assign) and is_never_read(source, parent):
        yield update, "unread"
    elif isinstance(parent, ast.ListComp | ast.IfExp | ast.Tuple) and _is_dropped(source, parent):
        yield update, "nested"
    elif isinstance(parent, ast.Lambda):
        mapping = source.parents[parent]
        is_map = isinstance(mapping, ast.Call) and last_name(mapping.func) in ("map", "tree_map")
        if is_map and _is_dropped(source, mapping):
            yield update, "nested"
    elif function := _function_that_only_returns(source, update):
        for call in source.calls_of(function.name):
            is_plain = isinstance(call.func, ast.Name)
            if is_plain and _is_dropped(source, call) and _wants_result(source, function, call):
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


def _function_that_only_returns(source: SourceFile, update: ast.Call) -> ast.FunctionDef | None:
    """The function that returns `update`, perhaps in a new object, and does nothing else."""
    result: ast.AST = update
    while _only_holds(source.parents[result]):
        result = source.parents[result]
    statement = source.parents[result]
    function = source.parents.get(statement)
    if not isinstance(function, ast.FunctionDef):
        return None
    *before, last = function.body[ast.get_docstring(function) is not None :]
    is_pure = all(
        isinstance(s, ast.Assign) and all(isinstance(t, ast.Name) for t in s.targets)
        for s in before
    )
    if not is_pure or not isinstance(last, ast.Return):
        return None
    named = flow.assigned_values(source, last.value) if isinstance(last.value, ast.Name) else []
    return function if last is statement or named == [result] else None


def _only_holds(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        name = last_name(node.func) or ""
        return name[:1].isupper() or name in ("_replace", "replace", "tree_at")
    return isinstance(node, ast.Dict | ast.Tuple | ast.keyword)


def _wants_result(source: SourceFile, function: ast.FunctionDef, call: ast.Call) -> bool:
    """A jitted function may be called only to compile or time it, unless a loop feeds it items."""
    if not function.decorator_list:
        return _is_only_called(source, function.name)
    is_jitted = all(re.search(r"jit\b", ast.unparse(d)) for d in function.decorator_list)
    loop = source.parents[source.parents[call]]
    # A loop that warms up for several shapes varies the array, and not just what is put in it.
    varies = [isinstance(loop, ast.For) and uses_counter(loop, a) for a in call.args]
    is_work = any(varies) and not varies[0]
    return is_jitted and is_work and _is_only_called(source, function.name)


def _is_only_called(source: SourceFile, name: str) -> bool:
    """A function that is also jitted, or timed, may be called for other reasons than its result."""
    uses, is_unique = source.names.get(name, ()), len(source.functions_named(name)) == 1
    return is_unique and all(map(source.call_of, uses))


def _is_made_by_jax(source: SourceFile, array: ast.expr) -> bool:
    values = flow.assigned_values(source, array) if isinstance(array, ast.Name) else [array]
    origins = [source.qualified_name(getattr(value, "func", value)) or "" for value in values]
    return bool(origins) and all(o.startswith(("jax.numpy.", "jax.random.")) for o in origins)


def _may_change_in_place(source: SourceFile, update: ast.Call) -> bool:
    is_write = last_name(update.func) == "set" and uses_name(source, *_REFERENCES)
    return is_write or uses_name(source, "pandas")
