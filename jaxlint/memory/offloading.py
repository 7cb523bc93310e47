"""Take what is offloaded to the host out of an estimate. The CPU has one kind of memory."""

from __future__ import annotations

from dataclasses import replace

from jaxlint.graph import Graph, Op, Value
from jaxlint.memory.timeline import running_totals
from jaxlint.shared.record import Compiled


def without_offloaded(graph: Graph, event: Op, estimate: Compiled) -> Compiled:
    def is_on_host(value: Value) -> bool:
        return value.type.memory_kind != "device"

    call = graph.first_run(event)
    # An argument that is fetched whole stands for its copy on the device.
    fetched = {
        graph.source(v) for op in call.nested() if op.primitive == "device_put" for v in op.inputs
    }
    given = enumerate(zip(event.inputs, map(graph.source, call.scopes[0].inputs), strict=False))
    arguments = {i for i, (outer, inner) in given if is_on_host(outer) and inner not in fetched}
    outputs = {i for i, value in enumerate(event.outputs) if is_on_host(value)}
    gone = [
        b
        for b in estimate.buffers
        if (b.output in outputs if b.argument is None else b.argument in arguments)
    ]
    temporaries = [b for b in estimate.buffers if b.argument is None and b.output is None]
    temporaries.sort(key=lambda buffer: buffer.first - buffer.last)
    returned = set(map(graph.source, call.scopes[0].outputs))
    for op in call.nested():
        is_outermost = not any(outer.traits.loop for outer in op.enclosing())
        if is_outermost and op.primitive in ("scan", "device_put"):
            for kind in (v.type for v in op.outputs if is_on_host(v) and v not in returned):
                # Of the buffers of its type, it is the one that is kept for longest.
                alike = (b for b in temporaries if (b.global_shape or b.shape) == kind.shape)
                if found := next((b for b in alike if b.dtype == kind.dtype), None):
                    temporaries.remove(found)
                    gone.append(found)
    if not gone:
        return estimate
    spans = ((buffer.first, buffer.last, buffer.nbytes) for buffer in temporaries)
    fixed = [b for b in estimate.buffers if (b.argument, b.output) != (None, None)]
    return replace(
        estimate,
        arguments=estimate.arguments - sum(b.nbytes for b in gone if b.argument is not None),
        results=estimate.results - sum(b.nbytes for b in gone if b.output is not None),
        reused=estimate.reused - sum(b.nbytes for b in gone if None not in (b.argument, b.output)),
        temporaries=max(running_totals(spans, len(estimate.steps)), default=0),
        buffers=[b for b in fixed if b not in gone] + temporaries,
    )
