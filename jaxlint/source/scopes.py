"""Python's name resolution: the scope that a name belongs to, and its every binding and use.

A scope is read when it is first asked about. `flow` tells a name's likely values from this, and
`callables` follows it into other files.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from jaxlint.shared.libraries import package_of
from jaxlint.source import syntax
from jaxlint.source.file import Function, SourceFile
from jaxlint.source.syntax import Comprehension

Scope = Function | ast.ClassDef | ast.Module | Comprehension
_SCOPES = frozenset(Scope.__args__)
_BIND_NOTHING = frozenset({ast.Attribute, ast.BinOp, ast.Call, ast.Constant, ast.keyword})
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_DECLARATIONS = (ast.Global, ast.Nonlocal)


class Assignment(NamedTuple):
    target: ast.expr
    statement: ast.stmt
    value: ast.expr


class _Names:
    """What one scope binds."""

    def __init__(self, scope: ast.AST) -> None:
        self.bound: dict[str, list[ast.AST]] = {}
        self.assignments: dict[ast.AST, Assignment] = {}
        # The names that `global` or `nonlocal` sends further out, and their bindings.
        self.declared: dict[str, type] = {}
        self.passed_out: list[tuple[type, str, list[ast.AST]]] = []
        from_inside = []
        for node in _possible_bindings(scope):
            if name := name_bound(node):
                self.bound.setdefault(name, []).append(node)
            if isinstance(node, _ASSIGNMENTS):
                self.assignments.update((a.target, a) for a in assignments_in(node))
            elif isinstance(node, _DECLARATIONS) and not isinstance(scope, ast.Module):
                self.declared.update(dict.fromkeys(node.names, type(node)))
            elif type(node) in _SCOPES and _has_declarations(node):
                from_inside += _names(node).passed_out
                self.assignments.update(_names(node).assignments)
        for name, kind in self.declared.items():
            self.passed_out.append((kind, name, self.bound.pop(name, [])))
        for kind, name, nodes in from_inside:
            is_ours = kind is ast.Nonlocal and isinstance(scope, Function) and name in self.bound
            if nodes and (is_ours or isinstance(scope, ast.Module)):
                self.bound.setdefault(name, []).extend(nodes)
            else:
                self.passed_out.append((kind, name, nodes))


# By node, so that a function which an edit leaves alone is not read again.
_read: WeakKeyDictionary[ast.AST, _Names] = WeakKeyDictionary()


def _names(scope: ast.AST) -> _Names:
    return _read.get(scope) or _read.setdefault(scope, _Names(scope))


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def bindings(scope: ast.AST) -> dict[str, list[ast.AST]]:
    """The nodes that bind each of a scope's own names, also from the scopes inside it."""
    return _names(scope).bound


def assignments(scope: ast.AST, name: str) -> list[Assignment]:
    """Those bindings of a name that are made by `=`, `+=` or the like."""
    names = _names(scope)
    return [names.assignments[b] for b in names.bound.get(name, ()) if b in names.assignments]


def assignments_in(statement: ast.Assign | ast.AnnAssign | ast.AugAssign) -> Iterator[Assignment]:
    """One for each target. A starred value stands for some part of that value."""
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    pending = [(target, statement.value) for target in targets if statement.value]
    for target, value in pending:
        if isinstance(target, ast.Starred):
            pending.append((target.value, value))
        elif not isinstance(target, ast.Tuple | ast.List):
            yield Assignment(target, statement, value)
        elif isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(target.elts):
            pending += zip(target.elts, value.elts, strict=True)
        else:
            part = ast.copy_location(ast.Starred(value, ast.Load()), value)
            pending += [(element, part) for element in target.elts]


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes that are evaluated in a scope, and not in one inside it or around it."""
    outside, pending = set(_evaluated_outside(scope)), syntax.children(scope)[::-1]
    while pending:
        if (node := pending.pop()) not in outside:
            yield node
            if (kind := type(node)) in _SCOPES:
                pending += _evaluated_outside(node)[::-1]
            elif kind not in syntax.LEAVES:
                pending += syntax.children(node)[::-1]


def scopes_around(source: SourceFile, node: ast.AST) -> Iterator[ast.AST]:
    """The scopes whose names `node` can see, innermost first."""
    is_innermost, path = True, [node]
    for outer in source.enclosing(node):
        if type(outer) in _SCOPES and (
            isinstance(path[-1], ast.stmt) or set(path).isdisjoint(_evaluated_outside(outer))
        ):
            if is_innermost or not isinstance(outer, ast.ClassDef):
                yield outer
            is_innermost = False
        path.append(outer)


def scope_binding(source: SourceFile, name: str, at: ast.AST) -> ast.AST | None:
    """The scope of the variable that `name` means at `at`. None for a builtin."""
    for scope in scopes_around(source, at):
        names = _names(scope)
        if name in names.bound:
            return scope
        if names.declared.get(name) is ast.Global:
            return source.tree if name in bindings(source.tree) else None
    return None


def scope_of(source: SourceFile, name: ast.Name) -> ast.AST | None:
    return scope_binding(source, name.id, name)


def bindings_of(source: SourceFile, name: ast.Name) -> list[ast.AST]:
    scope = scope_of(source, name)
    return bindings(scope)[name.id] if scope else []


def uses(source: SourceFile, name: str, at: ast.AST) -> list[ast.Name]:
    """Every read of the variable that `name` means at `at`."""
    scope = scope_binding(source, name, at)
    reads = (node for node in source.names.get(name, ()) if isinstance(node.ctx, ast.Load))
    return [read for read in reads if scope_of(source, read) is scope]


def reads_of_value(source: SourceFile, node: ast.AST) -> list[ast.AST] | None:
    """Where an expression's value is used: the expression, or the reads of its one variable.

    None if that variable can be read from outside the function.
    """
    match source.parents[node]:
        case ast.Assign(targets=[ast.Name() as target]):
            function, reads = function_around(source, node), uses(source, target.id, target)
            is_local = function and scope_of(source, target) is function
            is_own = all(function_around(source, read) is function for read in reads)
            return list(reads) if is_local and is_own else None
    return [node]


def calls_of(source: SourceFile, function: ast.FunctionDef) -> list[ast.Call]:
    return list(filter(None, map(source.call_of, uses(source, function.name, function))))


def free_names(source: SourceFile, node: ast.AST) -> list[ast.Name]:
    """The reads in `node` of variables that the file binds outside it, in the order written."""
    inside = set(ast.walk(node))
    reads = (n for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    owners = ((name, scope_of(source, name)) for name in reads)
    return sorted((name for name, owner in owners if owner and owner not in inside), key=start_of)


def function_around(source: SourceFile, node: ast.AST) -> Function | None:
    return next((s for s in scopes_around(source, node) if isinstance(s, Function)), None)


def class_around(source: SourceFile, node: ast.AST) -> ast.ClassDef | None:
    return next((c for c in source.enclosing(node) if isinstance(c, ast.ClassDef)), None)


def statement_of(source: SourceFile, node: ast.AST) -> ast.stmt:
    return next(n for n in (node, *source.enclosing(node)) if isinstance(n, ast.stmt))


def statement_in(source: SourceFile, scope: ast.AST, node: ast.AST) -> ast.stmt:
    """The statement of a scope's own body that holds `node`."""
    found = next(n for n in (node, *source.enclosing(node)) if source.parents[n] is scope)
    assert isinstance(found, ast.stmt)
    return found


def name_bound(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or package_of(node.name)
    if isinstance(node, ast.arg):
        return node.arg
    # Definitions, `except ... as` and the captures of `match`.
    name = getattr(node, "name", None) or getattr(node, "rest", None)
    return name if isinstance(name, str) else None


def _evaluated_outside(scope: ast.AST) -> list[ast.AST]:
    """The parts of a definition or a comprehension that belong to the scope around it."""
    if isinstance(scope, Comprehension):
        return [scope.generators[0].iter]
    if isinstance(scope, ast.ClassDef):
        return [*scope.decorator_list, *scope.bases, *scope.keywords]
    if not isinstance(scope, Function):
        return []
    hints = [*(p.annotation for p in syntax.parameters(scope)), getattr(scope, "returns", None)]
    parts = (*getattr(scope, "decorator_list", ()), *scope.args.defaults, *scope.args.kw_defaults)
    return [part for part in (*parts, *hints) if part]


def _possible_bindings(scope: ast.AST) -> Iterator[ast.AST]:
    if isinstance(scope, Comprehension):
        yield from (node for loop in scope.generators for node in ast.walk(loop.target))
        return
    for node in own_nodes(scope):
        if (kind := type(node)) in _SCOPES and isinstance(node, Comprehension):
            # A `:=` in a comprehension binds its name outside.
            yield from (n.target for n in syntax.nodes_run_by(node) if type(n) is ast.NamedExpr)
        elif kind not in _BIND_NOTHING and kind is not ast.Lambda:
            yield node


def _has_declarations(definition: ast.AST) -> bool:
    return any(type(inner) in _DECLARATIONS for inner in syntax.statements(definition))
