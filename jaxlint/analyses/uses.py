"""Where the source takes a value, and which of the libraries' names it uses."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from jaxlint.shared.libraries import is_within
from jaxlint.source import scopes
from jaxlint.source.file import SourceFile

CLOCK = re.compile(
    r"time\.(time|perf_counter|monotonic)(_ns)?|timeit\.default_timer|datetime\.datetime\.(utc)?now"
)


def routes_of(source: SourceFile, node: ast.AST, depth: int = 3) -> Iterator[list[ast.AST]]:
    """For each final use of a value, the nodes that it passes into, through local variables.

    Each route ends in a statement or a lambda.
    """
    outers = list(source.enclosing(node))
    last = next(i for i, outer in enumerate(outers) if isinstance(outer, ast.stmt | ast.Lambda))
    route = outers[: last + 1]
    match route[-1]:
        case ast.Assign(targets=[ast.Name() as name]) if depth and _is_local(source, name):
            for use in scopes.uses(source, name.id, name):
                yield from ([*route, *rest] for rest in routes_of(source, use, depth - 1))
        case _:
            yield route


def _is_local(source: SourceFile, name: ast.Name) -> bool:
    return scopes.scope_of(source, name) is (scopes.function_around(source, name) or source.tree)


def called_name(source: SourceFile, node: ast.AST) -> str:
    """The full name of the imported function that a node calls, or else nothing."""
    return (isinstance(node, ast.Call) and source.qualified_name(node.func)) or ""


def uses_name(source: SourceFile, *names: str) -> bool:
    """Whether the code imports or reads one of these dotted names, or something under one."""
    if not any(name.rpartition(".")[2] in source.text for name in names):
        return False
    used = (*source.aliases.values(), *map(source.qualified_name, source.nodes(ast.Attribute)))
    return any(is_within(name or "", names) for name in used)


def catches_errors(source: SourceFile, node: ast.AST) -> bool:
    """Whether it is a `with` that expects or swallows an exception."""
    managers = (item.context_expr for item in node.items) if isinstance(node, ast.With) else ()
    return any(
        called_name(source, manager) in ("contextlib.suppress", "pytest.raises")
        or getattr(manager.func, "attr", "").startswith(("assertRaises", "assert_raises"))
        for manager in managers
        if isinstance(manager, ast.Call)
    )
