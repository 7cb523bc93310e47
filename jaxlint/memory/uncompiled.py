"""What can be said of a program without a compiler: the arrays that none could fuse away."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from jaxlint.graph import Graph, Op, Scope, Value
from jaxlint.memory.programs import Equations
from jaxlint.memory.timeline import maker_of, running_totals
from jaxlint.shared.record import Compiled, CompiledBuffer


def interpreted_temporaries(graph: Graph, event: Op) -> int:
    """The most that a body needs besides its results, if each equation of it runs eagerly."""
    call = graph.first_run(event)
    ops, spans = _lifetimes(graph, call.scopes[0], lambda op: not op.traits.view)
    sizes = ((first, last, value.type.nbytes) for value, (first, last) in spans.items())
    results = sum(value.type.nbytes for value in event.outputs)
    return max(0, max(running_totals(sizes, len(ops)), default=0) - results)


def least_needed(
    graph: Graph, event: Op, failed: Compiled, nbytes: Callable[[Value], int]
) -> Compiled:
    """Its arguments, its results and what its scans stack. `nbytes` is an array's on one device."""
    call = graph.first_run(event)
    scope, equations = call.scopes[0], Equations(graph, call)
    ops, spans = _lifetimes(graph, scope, lambda op: op.primitive == "scan")
    end = max(0, len(ops) - 1)
    # What is in between is taken to be split as finely as any argument is.
    pieces = max((v.type.nbytes // nbytes(v) for v in event.inputs if nbytes(v)), default=1)

    def buffer(value: Value, size: int, first: int = 0, last: int = end) -> CompiledBuffer:
        maker = maker_of(graph, value)
        path = equations.path(maker) if maker else ""
        return CompiledBuffer(size, value.type.dtype, value.type.shape, path, first, last)

    arguments = [replace(buffer(v, nbytes(v)), argument=i) for i, v in enumerate(event.inputs)]
    donated, results = [event.inputs[i].type for i in call.params.get("donated", ())], []
    for index, value in enumerate(event.outputs):
        if value.type in donated:
            donated.remove(value.type)
        else:
            results.append(replace(buffer(value, nbytes(value)), output=index))
    returned = set(map(graph.source, scope.outputs))
    stacked = [
        buffer(value, value.type.nbytes // max(1, pieces), *span)
        for value, span in spans.items()
        if value not in returned
    ]
    return replace(
        failed,
        event=event.event,
        arguments=sum(b.nbytes for b in arguments),
        results=sum(b.nbytes for b in results),
        temporaries=max(running_totals(((b.first, b.last, b.nbytes) for b in stacked), end + 1)),
        steps=list(map(equations.path, ops)),
        buffers=[*arguments, *results, *stacked],
    )


def _lifetimes(
    graph: Graph, scope: Scope, is_stored: Callable[[Op], bool]
) -> tuple[list[Op], dict[Value, tuple[int, int]]]:
    """The equations in order, and the first and last step of each stored one's outputs."""
    ops, spans = list(_flattened(graph, scope)), dict[Value, tuple[int, int]]()
    for step, op in enumerate([*ops, None]):
        for value in map(graph.source, op.inputs if op else scope.outputs):
            if value in spans:
                spans[value] = (spans[value][0], min(step, len(ops) - 1))
        if op and is_stored(op):
            spans.update((value, (step, step)) for value in op.outputs if graph.is_live(value))
    return ops, spans


def _flattened(graph: Graph, scope: Scope) -> Iterator[Op]:
    """A loop or a branch is one step."""
    for op in filter(graph.is_live, scope.ops):
        if op.scopes and not op.traits.control_flow:
            yield from _flattened(graph, op.scopes[0])
        else:
            yield op
