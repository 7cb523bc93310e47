"""Whether code is ready for a name to be missing."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from jaxlint.rule.syntax import (
    Expression,
    Resolver,
    SourceFile,
    flow,
    last_name,
    libraries,
    removals,
    scopes,
    split_member,
)

from .uses import Use

DEEPEST_FLAG = 4
_ABSENCE = ("AttributeError", "ImportError", "ModuleNotFoundError")
_GIVES_A_VERSION = re.compile(
    r"(typing(_extensions)?\.TYPE_CHECKING|importlib.metadata\.version|sys\.version_info"
    r"|pkg_resources\.get_distribution|packaging\.version|jax(\.lib|lib)?\.version)\b"
)


def is_excused(resolver: Resolver, source: SourceFile, use: Use) -> bool:
    around = [use.node, *source.enclosing(use.node)]
    errors = ("TypeError",) if use.removal.keyword else _ABSENCE
    if removals.is_ready_for_absence(around, errors):
        return True
    for inner, node in itertools.pairwise(around):
        is_fallback = isinstance(node, ast.ExceptHandler) and any(
            error in ast.unparse(node.type) for error in errors if node.type
        )
        tests = (Expression(source, test) for test in _tests_before(node, inner))
        if is_fallback or any(_tests_the_version(resolver, test) for test in tests):
            return True
        if _is_unevaluated_annotation(source, node, inner):
            return True
    return False


def _tests_the_version(resolver: Resolver, code: Expression, depth: int = 0) -> bool:
    """Itself, or through the flags and the functions that it names."""
    source = code.source
    for node in ast.walk(code.node):
        if last_name(node) in ("__version__", "__version_info__"):
            return True
        if isinstance(node, ast.Call) and last_name(node.func) in ("hasattr", "getattr"):
            if not depth or any(libraries.is_of_jax(source.qualified_name(a)) for a in node.args):
                return True
        elif isinstance(node, ast.Name | ast.Attribute):
            if _GIVES_A_VERSION.match(source.qualified_name(node) or ""):
                return True
            values = _values_of(resolver, code.at(node)) if depth < DEEPEST_FLAG else ()
            if any(_is_set_by_version(resolver, value, depth + 1) for value in values):
                return True
    return False


def _is_set_by_version(resolver: Resolver, value: Expression, depth: int) -> bool:
    around = [value.node, *value.source.enclosing(value.node)]
    if not isinstance(value.node, ast.Constant):
        return _tests_the_version(resolver, value, depth)
    tests = (t for inner, node in itertools.pairwise(around) for t in _tests_before(node, inner))
    handlers = (h for node in around if isinstance(node, ast.Try) for h in node.handlers)
    caught = " ".join(ast.unparse(handler.type) for handler in handlers if handler.type)
    return any(error in caught for error in _ABSENCE) or any(
        _tests_the_version(resolver, value.at(test), depth) for test in tests
    )


def _values_of(resolver: Resolver, code: Expression) -> list[Expression]:
    """What a name may hold, or a function return, in this file or the one that it is from."""
    node, source = code.node, code.source
    if (callee := resolver.resolve(code)) and (function := callee.definition):
        is_function = isinstance(function.node, ast.FunctionDef | ast.Lambda)
        return list(map(function.at, flow.returns_of(function.node))) if is_function else []
    package, name = split_member(source.qualified_name(node) or "")
    if module := resolver.module(source, package):
        return [Expression(module, value) for value in flow.attribute_values(module.tree, name)]
    values = flow.assigned_values(source, node) if isinstance(node, ast.Name) else []
    return list(map(code.at, values))


def _tests_before(node: ast.AST, inner: ast.AST) -> Iterator[ast.expr]:
    """The conditions in `node` that decide whether its child `inner` runs."""
    if isinstance(node, ast.If | ast.IfExp) and inner is not node.test:
        yield node.test
    elif isinstance(node, ast.BoolOp):
        yield from (v for v in node.values if scopes.start_of(v) < scopes.start_of(inner))
    elif isinstance(node, ast.FunctionDef) and inner in node.body:
        earlier = node.body[: node.body.index(inner)]
        yield from (
            s.test for s in earlier if isinstance(s, ast.If) and isinstance(s.body[-1], ast.Return)
        )


def _is_unevaluated_annotation(source: SourceFile, node: ast.AST, inner: ast.AST) -> bool:
    if inner not in (getattr(node, "annotation", None), getattr(node, "returns", None)):
        return False
    is_local = isinstance(node, ast.AnnAssign) and isinstance(
        next(scopes.scopes_around(source, node)), ast.FunctionDef
    )
    return is_local or "__future__.annotations" in source.aliases.values()
