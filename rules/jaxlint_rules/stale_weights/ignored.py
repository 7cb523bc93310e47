"""Find the functions that are given trained arrays, and read earlier versions of them instead."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from jaxlint.rule import Context, Frame, Graph, Op, Value
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import Differentiation
from jaxlint.rule.syntax import scopes, statement_at, syntax, syntax_at

from .versions import Versions

# A scope and a name.
_Variable = tuple[ast.AST | None, str]


class StaleRead(NamedTuple):
    reader: Op
    at: Frame
    initial: Value
    # The call, and the function's parameter that holds the trained version, if that is known.
    call: Op
    parameter: str | None


class _Suspect(NamedTuple):
    initial: Value
    # What it is, if the arrays turn out to be versions of each other.
    confirm: Callable[[Versions], StaleRead | None]


def stale_reads(context: Context) -> Iterator[StaleRead]:
    graph = context.graph
    first = next((op.event for op in graph.ops if op.backward), None)
    if first is None:
        return
    suspects = [*_in_programs(context), *_in_python_functions(context, first)]
    if suspects:
        versions = Versions(graph, {suspect.initial for suspect in suspects})
        yield from filter(None, (suspect.confirm(versions) for suspect in suspects))


def reads_of_closures(graph: Graph, program: Op) -> dict[Value, list[Op]]:
    """The equations of a program that compute with each eager array that it closes over."""
    reads = defaultdict[Value, list[Op]](list)
    for op in (program, *program.nested()):
        for value in (value for scope in op.scopes for value in scope.constants):
            if value.captured and value.type.is_inexact:
                reads[value.captured] += graph.readers(value)
    return reads


def _in_programs(context: Context) -> Iterator[_Suspect]:
    graph, calls = context.graph, defaultdict[Op, list[Op]](list)
    for event in graph.events:
        if event.program and event.program.captured and graph.calls_users_jit(event):
            calls[graph.first_run(event)].append(event)
    for program, events in calls.items():
        for initial, readers in reads_of_closures(graph, program).items():
            readers = [op for op in readers if is_users(op) and not is_accounted_for(op)]
            if readers and any(value.type == initial.type for value in program.inputs):
                yield _in_program(context, events, initial, readers)


def is_accounted_for(op: Op) -> bool:
    """Whether it freezes an array on purpose, or is part of what `zero-gradient` reports."""
    return op.traits.has_no_derivative or any(c.is_zero for c in op.calls_of(Differentiation))


def _in_program(context: Context, calls: list[Op], initial: Value, readers: list[Op]) -> _Suspect:
    graph, program = context.graph, context.graph.first_run(calls[0])
    in_loss = [op for op in readers if op.gradient and op.calls != program.calls]
    inputs = program.scopes[0].inputs

    def is_read(position: int) -> bool:
        reached = (node for node in graph.downstream([inputs[position]]) if isinstance(node, Op))
        return any(op.gradient if in_loss else graph.is_live(op) for op in reached)

    def confirm(versions: Versions) -> StaleRead | None:
        for call in calls:
            descents = [versions.descent(value) for value in call.inputs]
            given = [i for i, descent in enumerate(descents) if initial in descent.originals]
            trained = [i for i in given if initial in descents[i].trained]
            # What a loss ignores has no gradient, so all that shows is that a step updates it.
            meant = [i for i in given if _is_updated(graph, inputs[i])] if in_loss else trained
            meant = [i for i in meant if inputs[i].type == initial.type]
            # A program that returns the initial arrays is there to reset them.
            returned = map(versions.descent, () if in_loss else call.outputs)
            resets = any(initial in descent.originals - descent.trained for descent in returned)
            if meant and not resets and not any(map(is_read, given)):
                reader = (in_loss or readers)[0]
                at = _where_named(context, reader, initial) or reader.frames[0]
                return StaleRead(reader, at, initial, call, graph.parameter_of(call, meant[0]))
        return None

    return _Suspect(initial, confirm)


def _is_updated(graph: Graph, array: Value) -> bool:
    return any(op.primitive in ("add", "sub") for op in graph.readers(array))


def _in_python_functions(context: Context, first_gradient: int) -> Iterator[_Suspect]:
    """No trace shows the arguments of a function that is not jitted, so the source has to."""
    calls = defaultdict[tuple[Frame, ...], list[Op]](list)
    for event in context.graph.events[first_gradient + 1 :]:
        for depth in range(1, len(event.frames)) if not event.gradient else ():
            calls[event.frames[depth:]].append(event)
    trained_names = cache(lambda: _trained_names(context))
    stale = cache(lambda at, array: _names_it(context, at, array))
    for callers, events in calls.items():
        reads = {
            value: event
            for event in reversed(events)
            for value in event.inputs
            if value.producer and value.producer.event < first_gradient and value.type.is_inexact
        }
        for value, event in reversed(reads.items()):
            if stale(at := event.frames[-len(callers) - 1], value):
                given = _given_results(context, callers[0], trained_names())
                if any(v.type == value.type for step in given for v in step.outputs):
                    yield _in_python_function(events, event, at, value, given)


def _in_python_function(
    events: list[Op], reader: Op, at: Frame, initial: Value, steps: list[Op]
) -> _Suspect:
    def confirm(versions: Versions) -> StaleRead | None:
        results = (value for step in steps if step.event < reader.event for value in step.outputs)
        read = (value for event in events for value in event.arrays_read)
        is_given = any(initial in versions.descent(value).trained for value in results)
        is_read = any(initial in versions.descent(value).trained for value in read)
        return StaleRead(reader, at, initial, reader, None) if is_given and not is_read else None

    return _Suspect(initial, confirm)


def _trained_names(context: Context) -> dict[_Variable, list[Op]]:
    """The events behind each variable that is replaced as training goes."""
    by_frame, found = defaultdict[Frame, list[Op]](list), defaultdict[_Variable, list[Op]](list)
    for event in context.graph.events:
        for frame in event.frames:
            by_frame[frame].append(event)
    for frame, events in by_frame.items():
        source, statement = context.sources[frame.path], statement_at(context.sources, frame)
        if isinstance(statement, ast.Assign):
            targets = list(_names_in(*statement.targets))
            inputs = {name.id for name in _names_in(statement.value)}
            for name in (name for name in targets if name.id in inputs or len(targets) == 1):
                found[scopes.scope_of(source, name), name.id] += events
    return found


def _given_results(context: Context, at: Frame, steps: dict[_Variable, list[Op]]) -> list[Op]:
    """The events whose results a call passes, as `state` or `state.params`."""
    call = syntax_at(context.sources, at)
    arguments = syntax.arguments(call) if isinstance(call, ast.Call) else []
    whole = (a for a in arguments if isinstance(a, ast.Name | ast.Attribute | ast.Subscript))
    keys = ((scopes.scope_of(context.sources[at.path], n), n.id) for n in _names_in(*whole))
    return [event for key in keys for event in steps.get(key, ())]


def _where_named(context: Context, reader: Op, initial: Value) -> Frame | None:
    return next((frame for frame in reader.frames if _names_it(context, frame, initial)), None)


def _names_it(context: Context, at: Frame, array: Value) -> bool:
    return stale_name(context, at, array) is not None


def stale_name(context: Context, at: Frame, array: Value) -> ast.Name | None:
    """A variable at a frame that is from outside its function, and was set as `array` was made."""
    source, node = context.sources[at.path], syntax_at(context.sources, at)
    function = node and scopes.function_around(source, node)
    made = array.producer.frames if array.producer else ()
    statements = {statement_at(context.sources, frame) for frame in made}
    for name in _names_in(node) if node and function else ():
        if scopes.scope_of(source, name) is not function:
            bindings = (b for b in scopes.bindings_of(source, name) if isinstance(b, ast.Name))
            if any(scopes.statement_of(source, binding) in statements for binding in bindings):
                return name
    return None


def _names_in(*nodes: ast.AST) -> Iterator[ast.Name]:
    return (name for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name))
