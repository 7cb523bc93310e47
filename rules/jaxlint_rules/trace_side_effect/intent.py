"""Tell an effect that is meant to happen once, while tracing."""

import ast

from jaxlint.rule import Context
from jaxlint.rule.record import EffectKind, SideEffect
from jaxlint.rule.syntax import (
    Jitted,
    SourceFile,
    called_name,
    flow,
    is_shown_by_notebook,
    libraries,
    routes_of,
    scopes,
)

_LOGGER_METHODS = frozenset("debug info log warning write".split())


def exemption_of(context: Context, effect: SideEffect) -> str | None:
    sources, stack = context.sources, context.graph.stack(effect.site)
    is_direct = len(stack) == (1 if effect.kind == "stale" else 2)
    is_one_off = effect.kind == "stale" or effect.repeats != "call"
    if is_direct and is_one_off and is_shown_by_notebook(sources, stack[-1]):
        return "the notebook calls it just to show the result"
    source = sources[effect.at.path]
    if effect.kind == "count":
        traces = sum(e.at == effect.at for e in context.graph.record.observed(SideEffect))
        return "it counts traces" if _counts_traces(source, effect, traces) else None
    call = source.call_at(effect.at)
    return _harmless_use(source, call, effect.kind) if call else None


def exemption_in_source(jitted: Jitted, call: ast.Call, kind: EffectKind) -> str | None:
    source, function = jitted.source, jitted.function
    calls = scopes.calls_of(source, function) if isinstance(function, ast.FunctionDef) else []
    repeats = len(calls) > 1 or any(map(source.loops_around, calls))
    is_run_at_the_top = any(scopes.function_around(source, each) is None for each in calls)
    if not repeats and (is_run_at_the_top or not flow.parameter_names(function)):
        return "nothing shows that the function is called more than once"
    return _harmless_use(source, call, kind)


def _harmless_use(source: SourceFile, call: ast.Call, kind: EffectKind) -> str | None:
    routes = list(routes_of(source, call))
    if kind == "clock" and all(_is_logged(source, route) for route in routes):
        return "the time is only logged, which shows when tracing happens"
    # Haiku builds a parameter's initialiser on every call, and uses it only in `init`.
    if kind == "random" and routes and all(_initialises(source, route) for route in routes):
        return "it goes only to a parameter's initialiser"
    return None


def _is_logged(source: SourceFile, route: list[ast.AST]) -> bool:
    if any(libraries.is_of_jax(called_name(source, node)) for node in route):
        return False
    match route[-1]:
        case ast.Expr(ast.Call(ast.Name("print"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(attr=method))):
            return method in _LOGGER_METHODS and not source.functions_named(method)
    return False


def _initialises(source: SourceFile, route: list[ast.AST]) -> bool:
    for node in route:
        call = source.parents[node] if isinstance(node, ast.keyword) else node
        name, option = called_name(source, call), getattr(node, "arg", None) or ""
        if libraries.is_of_jax(name) and (".initializers." in name or option.endswith("init")):
            return True
    return False


def _counts_traces(source: SourceFile, effect: SideEffect, traces: int) -> bool:
    """Nothing computes with it. If it is printed, it has had more than one trace to count."""
    name = effect.subject.partition("[")[0].rpartition(".")[2]
    nodes: list[ast.Name | ast.Attribute] = source.nodes(ast.Name, ast.Attribute)
    reads = [
        node
        for node in nodes
        if (node.id if isinstance(node, ast.Name) else node.attr) == name
        and isinstance(node.ctx, ast.Load)
        and node.lineno != effect.at.line
    ]
    routes = [route for read in reads for route in routes_of(source, read)]
    # With no read here, another file may read an attribute.
    return (bool(routes) or "." not in effect.subject) and all(
        isinstance(route[-1], ast.Assert) or (traces > 1 and _is_logged(source, route))
        for route in routes
    )
