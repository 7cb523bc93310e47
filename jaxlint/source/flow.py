"""Where the names in an expression get their values."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from jaxlint.source import scopes, syntax
from jaxlint.source.file import Function, SourceFile, is_on_self, last_name


def assigned_values(source: SourceFile, name: ast.Name) -> list[ast.expr]:
    """The assigned expressions that `name` may hold at this use."""
    scope = scopes.scope_of(source, name)
    assignments = scopes.assignments(scope, name.id) if scope else []
    if not assignments:
        return []
    function, blocks = scopes.function_around(source, name), set(source.enclosing(name))
    earlier: list[ast.expr] = []
    elsewhere: list[ast.expr] = []
    for target, statement, value in reversed(assignments):
        if scopes.function_around(source, target) is not function:
            elsewhere.insert(0, value)
        elif (statement.end_lineno or 0, statement.end_col_offset or 0) <= scopes.start_of(name):
            earlier.append(value)
            # An assignment in a block that also holds the use hides the others.
            if source.parents[statement] in blocks and not isinstance(statement, ast.AugAssign):
                return earlier
    return earlier + elsewhere


def values_from_blocks(source: SourceFile, name: ast.Name) -> Iterator[ast.expr]:
    """What a `with` or a `for` around a name takes it from."""
    blocks, unpacking = set(source.enclosing(name)), ast.Tuple | ast.List | ast.Starred
    for binding in scopes.bindings_of(source, name):
        binder = next(n for n in source.enclosing(binding) if not isinstance(n, unpacking))
        if isinstance(binder, ast.withitem) and source.parents[binder] in blocks:
            yield binder.context_expr
        elif isinstance(binder, ast.For) and binder in blocks and isinstance(binding, ast.Name):
            yield ast.Starred(binder.iter, ast.Load())


def values_beside_bindings(source: SourceFile, name: str, at: ast.AST) -> list[ast.expr | None]:
    """For each of a variable's bindings anywhere, the `value` of a plain `name = value`."""
    scope = scopes.scope_binding(source, name, at)
    bound = scopes.bindings(scope)[name] if scope else []
    return [getattr(source.parents[binding], "value", None) for binding in bound]


def passed_value(source: SourceFile, name: ast.Name, call: ast.Call) -> ast.expr | None:
    """If `name` is a parameter, what `call`, a call of its function, gives for it."""
    function = scopes.scope_of(source, name)
    if not isinstance(function, Function) or name.id not in parameter_names(function):
        return None
    return argument_for(function, name.id, call)


def argument_for(function: Function, parameter: str, call: ast.Call) -> ast.expr | None:
    for keyword in call.keywords:
        if keyword.arg == parameter:
            return keyword.value
    positional = positional_names(function)
    if positional[:1] in (["self"], ["cls"]):
        del positional[0]
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    return dict(zip(positional, call.args, strict=False)).get(parameter)


def defaults(function: Function) -> dict[str, ast.expr]:
    args = function.args
    positional = zip([*args.posonlyargs, *args.args][::-1], args.defaults[::-1], strict=False)
    keywords = zip(args.kwonlyargs, args.kw_defaults, strict=True)
    return {parameter.arg: value for parameter, value in (*positional, *keywords) if value}


def definitions(scope: ast.AST, name: str) -> list[ast.stmt]:
    """The `def` and `class` statements of that name in a scope."""
    bound = scopes.bindings(scope).get(name, ())
    return [node for node in bound if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def attribute_values(owner: ast.AST, name: str) -> list[ast.expr]:
    """What a module or a class body assigns to `name`, and its methods to `self.name`."""
    on_self = _assigned_on_self(owner) if isinstance(owner, ast.ClassDef) else {}
    return [each.value for each in scopes.assignments(owner, name)] + on_self.get(name, [])


@functools.lru_cache(maxsize=256)
def _assigned_on_self(owner: ast.ClassDef) -> dict[str, list[ast.expr]]:
    found: dict[str, list[ast.expr]] = {}
    for statement in (s for s in syntax.statements(owner) if isinstance(s, ast.Assign)):
        for target, _, value in scopes.assignments_in(statement):
            if is_on_self(target):
                found.setdefault(target.attr, []).append(value)
    return found


def returns_of(function: ast.AST) -> list[ast.expr]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    own = syntax.statements(function, into_definitions=False)
    return [node.value for node in own if isinstance(node, ast.Return) and node.value]


def returned_values(source: SourceFile, call: ast.Call) -> Iterator[ast.expr]:
    """What a call may return, if it calls a function of this file."""
    if source.qualified_name(call.func) is None:
        for function in source.functions_named(last_name(call.func)):
            yield from returns_of(function)


def parameter_names(scope: ast.AST) -> list[str]:
    return [p.arg for p in syntax.parameters(scope)] if isinstance(scope, Function) else []


def positional_names(function: Function) -> list[str]:
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
