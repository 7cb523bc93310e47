"""Every binding and use of a name, which an edit must know before it moves or adds code.

`jaxlint.source.flow` follows likely values and may miss a binding. This may not.
"""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator

from jaxlint.source.file import Function, SourceFile
from jaxlint.source.syntax import Comprehension

Scope = Function | ast.ClassDef | ast.Module | Comprehension


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


@functools.lru_cache(maxsize=4096)
def bindings(scope: ast.AST) -> dict[str, list[ast.AST]]:
    """The nodes that bind each of a scope's own names, also through `global` or `nonlocal`."""
    found = defaultdict(list)
    for node in own_nodes(scope):
        if name := _name_bound(node):
            found[name].append(node)
    for name in _declared(scope, (ast.Global, ast.Nonlocal)):
        found.pop(name, None)
    kind = ast.Global if isinstance(scope, ast.Module) else ast.Nonlocal
    for inner in ast.walk(scope):
        if isinstance(inner, ast.FunctionDef) and inner is not scope:
            for name in _declared(inner, (kind,)):
                if kind is ast.Global or name in found:
                    found[name] += [n for n in own_nodes(inner) if _name_bound(n) == name]
    return dict(found)


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope, without what is inside the scopes in it."""
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Scope):
            pending += list(ast.iter_child_nodes(node))[::-1]


def scopes_around(source: SourceFile, node: ast.AST) -> Iterator[ast.AST]:
    """The scopes whose names `node` can see, innermost first."""
    is_innermost, inner = True, node
    for outer in source.enclosing(node):
        # Decorators and defaults are evaluated outside their function.
        is_outside = inner in getattr(outer, "decorator_list", ()) or (
            isinstance(inner, ast.arguments) and not isinstance(node, ast.arg)
        )
        if isinstance(outer, Scope) and not is_outside:
            if is_innermost or not isinstance(outer, ast.ClassDef):
                yield outer
            is_innermost = False
        inner = outer


def scope_binding(source: SourceFile, name: str, at: ast.AST) -> ast.AST | None:
    return next((scope for scope in scopes_around(source, at) if name in bindings(scope)), None)


def bindings_of(source: SourceFile, name: ast.Name) -> list[ast.AST]:
    scope = scope_binding(source, name.id, name)
    return bindings(scope)[name.id] if scope else []


def uses(source: SourceFile, name: str, at: ast.AST) -> list[ast.Name]:
    """Every read of the variable that `name` means at `at`."""
    return _reads_by_variable(source).get((name, scope_binding(source, name, at)), [])


@functools.lru_cache(maxsize=16)
def _reads_by_variable(source: SourceFile) -> dict[tuple[str, ast.AST | None], list[ast.Name]]:
    found = defaultdict(list)
    for name in _reads(source.tree):
        found[name.id, scope_binding(source, name.id, name)].append(name)
    return dict(found)


def calls_of(source: SourceFile, function: ast.FunctionDef) -> list[ast.Call]:
    parents = ((use, source.parents[use]) for use in uses(source, function.name, function))
    return [call for use, call in parents if isinstance(call, ast.Call) and call.func is use]


def free_names(source: SourceFile, node: ast.AST) -> list[ast.Name]:
    """The reads in `node` of variables that the file binds outside it, in the order written."""
    inside = set(ast.walk(node))
    owners = ((name, scope_binding(source, name.id, name)) for name in _reads(node))
    return sorted((name for name, owner in owners if owner and owner not in inside), key=start_of)


def function_around(source: SourceFile, node: ast.AST) -> Function | None:
    return next((s for s in scopes_around(source, node) if isinstance(s, Function)), None)


def statement_of(source: SourceFile, node: ast.AST) -> ast.stmt:
    return next(n for n in (node, *source.enclosing(node)) if isinstance(n, ast.stmt))


def statement_in(source: SourceFile, scope: ast.AST, node: ast.AST) -> ast.stmt:
    """The statement of a scope's own body that holds `node`."""
    found = next(n for n in (node, *source.enclosing(node)) if source.parents[n] is scope)
    assert isinstance(found, ast.stmt)
    return found


@functools.lru_cache(maxsize=16)
def all_names(source: SourceFile) -> set[str]:
    names = (
        _name_bound(node) or getattr(node, "id", None) or getattr(node, "attr", None)
        for node in source.parents
        # A module that only some function imports can be imported again under its own name.
        if not _is_plain_import(source, node)
    )
    return set(filter(None, names))


def _is_plain_import(source: SourceFile, node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return source.qualified_name(node) is not None
    if isinstance(node, ast.alias):
        return node.asname is None and isinstance(source.parents[node], ast.Import)
    is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    return is_read and source.qualified_name(node) == getattr(node, "id", None)


def _reads(node: ast.AST) -> Iterator[ast.Name]:
    return (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))


def _declared(scope: ast.AST, kinds: tuple[type[ast.Global | ast.Nonlocal], ...]) -> set[str]:
    nodes = () if isinstance(scope, ast.Module) else own_nodes(scope)
    return {name for node in nodes if isinstance(node, kinds) for name in node.names}


def _name_bound(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.arg):
        return node.arg
    # Definitions, `except ... as` and the captures of `match`.
    name = getattr(node, "name", None) or getattr(node, "rest", None)
    return name if isinstance(name, str) else None
