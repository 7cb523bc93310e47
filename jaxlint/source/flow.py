"""Where the names in an expression get their values."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from jaxlint.source.file import Function, SourceFile, last_name
from jaxlint.source.syntax import statements

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)


def binding_scope(source: SourceFile, name: ast.Name) -> ast.AST | None:
    """The function or module in which `name` is bound."""
    for scope in source.enclosing(name):
        if isinstance(scope, SCOPES) and (
            name.id in parameter_names(scope) or _assignments(scope, name.id)
        ):
            return scope
    return None


def assigned_values(source: SourceFile, name: ast.Name) -> list[ast.expr]:
    """The expressions that `name` may hold at this use."""
    scope = binding_scope(source, name)
    if scope is None:
        return []
    use = (name.lineno, name.col_offset)
    assignments = list(_assignments(scope, name.id))
    earlier = [(s, v) for s, v in assignments if (s.end_lineno or 0, s.end_col_offset or 0) <= use]
    runs_later = next(s for s in source.enclosing(name) if isinstance(s, SCOPES))
    if runs_later is not scope:
        return [value for _, value in assignments]
    # An assignment in a block that also holds the use hides those before it.
    blocks = set(source.enclosing(name))
    values: list[ast.expr] = []
    for statement, value in reversed(earlier):
        values.append(value)
        if source.parents[statement] in blocks and not isinstance(statement, ast.AugAssign):
            break
    return values


def passed_value(source: SourceFile, name: ast.Name, call: ast.Call) -> ast.expr | None:
    """If `name` is a parameter, what `call`, a call of its function, gives for it."""
    function = binding_scope(source, name)
    if not isinstance(function, Function) or name.id not in parameter_names(function):
        return None
    return argument_for(function, name.id, call)


def argument_for(function: Function, parameter: str, call: ast.Call) -> ast.expr | None:
    for keyword in call.keywords:
        if keyword.arg == parameter:
            return keyword.value
    positional = [p.arg for p in (*function.args.posonlyargs, *function.args.args)]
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
    return _index(scope).definitions.get(name, [])


def attribute_values(owner: ast.AST, name: str) -> list[ast.expr]:
    """What a module or a class body assigns to `name`, and its methods to `self.name`."""
    index = _index(owner)
    if index.on_self is None:
        index.on_self = {}
        for node in statements(owner) if isinstance(owner, ast.ClassDef) else ():
            if isinstance(node, ast.Assign):
                for key, value in (pair for t in node.targets for pair in _unpacked(t, node.value)):
                    index.on_self.setdefault(key, []).append(value)
    return [value for _, value in _assignments(owner, name)] + index.on_self.get(f"self.{name}", [])


def returns_of(function: ast.AST) -> list[ast.expr]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    return [n.value for n in _in_scope(function) if isinstance(n, ast.Return) and n.value]


def returned_values(source: SourceFile, call: ast.Call) -> Iterator[ast.expr]:
    """What a call may return, if it calls a function of this file."""
    callee = last_name(call.func)
    if source.qualified_name(call.func) is None:
        for function in source.nodes(ast.FunctionDef):
            if function.name == callee:
                yield from returns_of(function)


def parameter_names(scope: ast.AST) -> list[str]:
    if not isinstance(scope, Function):
        return []
    args = scope.args
    listed = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [parameter.arg for parameter in listed if parameter]


class _Index:
    def __init__(self) -> None:
        self.assignments: dict[str, list[tuple[ast.stmt, ast.expr]]] = {}
        self.definitions: dict[str, list[ast.stmt]] = {}
        # What a class's methods assign, once that has been asked.
        self.on_self: dict[str, list[ast.expr]] | None = None


_indices: WeakKeyDictionary[ast.AST, _Index] = WeakKeyDictionary()


def _assignments(scope: ast.AST, name: str) -> list[tuple[ast.stmt, ast.expr]]:
    return _index(scope).assignments.get(name, [])


def _index(scope: ast.AST) -> _Index:
    index = _indices.get(scope)
    if index is None:
        index = _indices[scope] = _Index()
        for node in _in_scope(scope):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                index.definitions.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for name, value in _unpacked(target, node.value):
                        index.assignments.setdefault(name, []).append((node, value))
    return index


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name | ast.Attribute):
        yield getattr(target, "id", None) or ast.unparse(target), value
    elif isinstance(target, ast.Starred):
        yield from _unpacked(target.value, value)
    elif isinstance(target, ast.Tuple | ast.List):
        # A starred expression stands for some part of a value.
        parts: list[ast.expr] = [ast.copy_location(ast.Starred(value, ast.Load()), value)] * len(
            target.elts
        )
        if isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(parts):
            parts = value.elts
        for element, part in zip(target.elts, parts, strict=True):
            yield from _unpacked(element, part)


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    return iter(()) if isinstance(node, ast.expr) else statements(node, into_definitions=False)
