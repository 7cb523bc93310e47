"""Prove that nothing sees the order of a result's dictionary keys, which a jit sorts."""

from __future__ import annotations

import ast

from jaxlint.edits.proofs.program import Program
from jaxlint.source import flow, scopes, syntax
from jaxlint.source.file import SourceFile, last_name

# They take a pytree apart as JAX does, in the order of its sorted keys.
_SORTING = ("jax.", "optax.", "haiku.data_structures.tree_")
_SORTING_METHODS = frozenset({"apply", "apply_gradients", "init", "update"})
_ORDERLESS = frozenset({"bool", "len", "set", "sorted"})
# Their results hold what they are given.
_HOLDING = frozenset({"create", "dict", "freeze", "replace", "unfreeze"})


def doubt_about_order(program: Program, result: ast.expr) -> str | None:
    source, holders = program.source, [result]
    for holder in holders:
        following = _next_holders(program, holder)
        if following is None:
            place = source.locate(source.frame_of(holder)).without_column
            return f"its use at {place} may depend on the order of the keys, which a jit sorts"
        holders += [node for node in following if node not in holders]
    return None


def _next_holders(program: Program, node: ast.expr) -> list[ast.expr] | None:
    """The expressions that the value, or part of it, passes to. None if that is not known."""
    source = program.source
    parent = source.parents[node]
    match parent:
        case ast.Expr() | ast.Compare():
            return []
        case ast.Attribute(attr="dtype" | "ndim" | "shape" | "size"):
            return []
        case ast.Attribute() | ast.Subscript() | ast.Tuple() | ast.List() | ast.IfExp():
            return [parent]
        case ast.Dict() if node in parent.values:
            return [parent]
        case ast.BinOp() if not isinstance(parent.op, ast.BitOr | ast.Mod):
            return [parent] if isinstance(parent.op, ast.Add | ast.Mult) else []
        case ast.Assign(targets=[ast.Tuple(elts=parts)]) if isinstance(node, ast.Call | ast.Tuple):
            return _reads_of(program, parts)
        case ast.Assign():
            return _reads_of(program, parent.targets)
        case ast.AnnAssign():
            return _reads_of(program, [parent.target])
        case ast.Return():
            return _calls_of(program, scopes.function_around(source, node))
        case ast.keyword() | ast.Call():
            call = parent if isinstance(parent, ast.Call) else source.parents[parent]
            return _through_call(program, call, node) if isinstance(call, ast.Call) else None
    return None


def _through_call(program: Program, call: ast.Call, node: ast.expr) -> list[ast.expr] | None:
    source, name = program.source, last_name(call.func)
    definition = _definition(source, call.func)
    if node is call.func:
        if name in ("get", "pop", "keys", "replace"):
            return [call]
        return [] if name in (*_SORTING_METHODS, "apply_fn", "mean", "std", "sum") else None
    if isinstance(definition, ast.FunctionDef) and not definition.decorator_list:
        for parameter in syntax.parameters(definition):
            if flow.argument_for(definition, parameter.arg, call) is node:
                return list(scopes.uses(source, parameter.arg, parameter))
        return None
    if isinstance(call.func, ast.Name) and not scopes.bindings_of(source, call.func):
        return [] if name in _ORDERLESS else [call] if name in _HOLDING else None
    if name == "block_until_ready":
        return [call]
    if name == "update" and len(call.args) < 2:  # A dictionary's, and not an optimizer's.
        return None
    if _sorts(source, definition or call.func):
        return []
    if name in _HOLDING | _SORTING_METHODS and not any(program.methods(name or "")):
        return [call] if name in _HOLDING else []
    return None


def _sorts(source: SourceFile, function: ast.AST) -> bool:
    """Whether this is a function of JAX's, or one under a transformation."""
    if isinstance(function, ast.FunctionDef):
        return any(_sorts(source, decorator) for decorator in function.decorator_list[:1])
    if isinstance(function, ast.Call):
        return _sorts(source, source.applied_by(function))
    return (source.qualified_name(function) or "").startswith(_SORTING)


def _definition(source: SourceFile, node: ast.expr) -> ast.AST | None:
    bound = scopes.bindings_of(source, node) if isinstance(node, ast.Name) else []
    if len(bound) != 1 or isinstance(bound[0], ast.alias):
        return None
    statement = source.parents[bound[0]]
    return statement.value if isinstance(statement, ast.Assign) else bound[0]


def _reads_of(program: Program, targets: list[ast.expr]) -> list[ast.expr] | None:
    source, found = program.source, list[ast.expr]()
    for target in targets:
        if not isinstance(target, ast.Name) or not program.is_private(target.id, target):
            return None
        found += scopes.uses(source, target.id, target)
    return found


def _calls_of(program: Program, function: ast.AST | None) -> list[ast.expr] | None:
    source = program.source
    if not isinstance(function, ast.FunctionDef) or function.decorator_list:
        return None
    calls = scopes.calls_of(source, function)
    are_all = len(calls) == len(scopes.uses(source, function.name, function))
    return list(calls) if are_all and program.is_private(function.name, function) else None
