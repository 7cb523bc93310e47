"""The function whose stated result would get a run past missing data, and that result's form."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path

from jaxlint.shared import libraries
from jaxlint.shared.record import Stop
from jaxlint.source import flow
from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import Function, SourceFile, last_name
from jaxlint.source.sources import Sources

ANY_ARRAY = "f32[1000, 8]"
DEEPEST_CALL = 3
MOST_FIELDS = 8
_OF_AN_ARRAY = frozenset(
    """T astype copy dtype flatten max mean min ndim ravel reshape shape size squeeze std sum tolist
    transpose""".split()
)


def at_fault(stop: Stop, sources: Sources, root: Path) -> str:
    """The stop's subject, unless that trains, or returns nothing: then a function that it calls."""
    loaders = dict(_functions_on_stack(stop, sources))
    if stop.subject not in loaders:
        return stop.subject
    resolver, names = Resolver(sources, root), list(loaders)
    chosen = ""
    for name in () if stop.while_tracing else names[: names.index(stop.subject) + 1]:
        if _trains(loaders[name], resolver):
            break  # So do its callers, then.
        chosen = name if _gives_a_result(loaders[name].node) else chosen
    if chosen or stop.how == "looked":  # A test for a file loads nothing.
        return chosen
    source = sources[stop.stack[0].path]
    call = source.call_at(stop.stack[0])
    return (source.qualified_name(call.func) if call else None) or ""


def form_of_result(stop: Stop, sources: Sources) -> str:
    """An expression for `returns` with the structure that the caller takes apart."""
    wanted, calls = stop.subject.rpartition(".")[2], []
    for inner, frame in zip((None, *stop.stack), stop.stack, strict=False):
        source = sources[frame.path]
        call = source.call_at(frame)
        callee = call and source.qualified_name(call.func)
        is_direct = not callee or callee.endswith(f".{wanted}")  # A library may be in between.
        if inner and inner.function.rpartition(".")[2] == wanted and is_direct:
            calls.append((source, call))
        # A stub's result may be used long after its call.
        named = [c for c in source.nodes(ast.Call) if source.qualified_name(c.func) == stop.subject]
        calls += [(source, c) for c in sorted(named, key=lambda c: abs(c.lineno - frame.line))]
    form = next((_form(call, source, depth=4) for source, call in calls if call), ANY_ARRAY)
    is_unpacked = form.startswith("(") and not form.endswith(",)")
    return form[1:-1] if is_unpacked else form


def _functions_on_stack(stop: Stop, sources: Sources) -> Iterator[tuple[str, Expression]]:
    """Innermost first, by the names that `returns` knows them by."""
    for frame in stop.stack:
        source = sources[frame.path]
        around = sorted(source.definitions_around(frame.line), key=lambda node: node.lineno)
        if around:
            name = ".".join([source.path.stem, *(node.name for node in around)])
            yield name, Expression(source, around[-1])


def _gives_a_result(function: ast.AST) -> bool:
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
    return yields or bool(flow.returns_of(function))


def _trains(function: Expression, resolver: Resolver, depth: int = DEEPEST_CALL) -> bool:
    """Whether it, or what it calls, does JAX work that a stated result would hide."""
    for call in function.source.nodes_in(function.node, ast.Call):
        name = function.source.qualified_name(call.func) or ""
        callee = resolver.resolve(function.at(call.func))
        kinds = {libraries.transformation_kind(name), *(callee.kinds if callee else ())}
        if kinds & {"jit", "grad"} or name.startswith(("jax.lax.", "jax.random.", "optax.")):
            return True
        inner = callee and callee.definition
        if (
            depth
            and inner
            and isinstance(inner.node, Function)
            and _trains(inner, resolver, depth - 1)
        ):
            return True
    return False


def _form(value: ast.AST, source: SourceFile, depth: int) -> str:
    """Of an expression, or of what is assigned to a target."""
    if depth == 0:
        return ANY_ARRAY
    if isinstance(value, ast.Tuple | ast.List):
        parts = [_form(part, source, depth - 1) for part in value.elts]
        return f"({', '.join(parts)}{',' if len(parts) == 1 else ''})"
    items: dict[str, str] = {}
    attributes: dict[str, str] = {}
    for use in _uses(value, source):
        outer = source.parents[use]
        if isinstance(outer, ast.Assign) and outer.value is use and not (items or attributes):
            return _form(outer.targets[0], source, depth)
        if isinstance(outer, ast.For | ast.comprehension) and outer.iter is use:
            return f"repeat({_form(outer.target, source, depth - 1)})"
        if isinstance(outer, ast.Call) and last_name(outer.func) == "next":
            return f"repeat({_form(outer, source, depth - 1)})"
        if isinstance(outer, ast.Subscript) and isinstance(
            key := getattr(outer.slice, "value", 0), str
        ):
            items.setdefault(repr(key), _form(outer, source, depth - 1))
        elif isinstance(outer, ast.Attribute) and outer.attr not in _OF_AN_ARRAY:
            call = source.call_of(outer)
            form = _form(call or outer, source, depth - 1)
            if isinstance(outer.ctx, ast.Load):
                attributes.setdefault(outer.attr, f"lambda *a, **k: {form}" if call else form)
    if items:
        return "{" + ", ".join(f"{k}: {v}" for k, v in list(items.items())[:MOST_FIELDS]) + "}"
    fields = ", ".join(f"{k}={v}" for k, v in list(attributes.items())[:MOST_FIELDS])
    return f"namespace({fields})" if fields else ANY_ARRAY


def _uses(value: ast.AST, source: SourceFile) -> list[ast.AST]:
    """A variable's later reads in its function, up to any that assigns it on. Else it itself."""
    if not (isinstance(value, ast.Name) and isinstance(value.ctx, ast.Store)):
        return [value]
    scope = next(n for n in source.enclosing(value) if isinstance(n, Function | ast.Module))
    names = (node for node in source.nodes_in(scope, ast.Name) if node.id == value.id)
    later = sorted((n for n in names if n.lineno > value.lineno), key=lambda n: n.lineno)
    end = next((n.lineno for n in later if isinstance(n.ctx, ast.Store)), None)
    return [n for n in later if isinstance(n.ctx, ast.Load) and (end is None or n.lineno <= end)]
