"""Find where half precision meets a wider array that the code makes in passing, and stays wide."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.rule import Graph, Op, Value

HALF, WIDE = ("bf16", "f16"), ("f32", "f64")
MOST_STEPS = 300


class Promotion(NamedTuple):
    op: Op
    half: Value
    wide: Value
    # The equations that compute `wide`, none of them from half precision.
    makers: list[Op]


def promotions(graph: Graph) -> Iterator[Promotion]:
    if not any(value.type.dtype in HALF for op in graph.ops for value in op.inputs):
        return
    for op in graph.ops:
        combines = op.traits.elementwise or op.traits.contraction or op.traits.joins
        if combines and not op.backward and op.outputs[0].type.dtype in WIDE:
            halves = {value: half for value in op.inputs if (half := _promoted(graph, op, value))}
            others = [v for v in op.inputs if v not in halves and v.type.dtype in WIDE]
            if halves and others and (makers := _makers(graph, op, others[0])) is not None:
                yield Promotion(op, next(iter(halves.values())), others[0], makers)


def stays_wide(graph: Graph, promotion: Promotion) -> list[Op]:
    """The equations that go on in the wider type, on arrays that are not much smaller."""
    least = promotion.half.type.size // 16
    found, seen = [promotion.op], {promotion.op}
    for op in found:
        for value in op.outputs:
            if value.type.dtype in WIDE and value.type.size > least:
                fresh = [u for u in graph.users(value) if u not in seen and not u.backward]
                seen.update(fresh)
                found += fresh if len(found) < MOST_STEPS else []
    return found


def _promoted(graph: Graph, op: Op, value: Value) -> Value | None:
    """The half-precision array, if one expression both widens it and combines it."""
    while value.type.dtype not in HALF:
        step = graph.source(value).producer
        if step is None or not step.traits.layout or step.frames != op.frames:
            return None
        value = step.inputs[0]
    return value


def _makers(graph: Graph, reader: Op, wide: Value) -> list[Op] | None:
    """None if it is data: an unknown input, or computed at length or from half precision."""
    if reader.traits.contraction:
        # A recurrent state has the type of its first value. Any other carry may be an accumulator.
        wide = next(iter(graph.passed_from(graph.source(wide))), wide)
    makers: list[Op] = []
    pending, seen = [wide], {wide}
    for value in pending:
        source = graph.source(value)
        if source.type.dtype in HALF or len(pending) > MOST_STEPS:
            return None
        if source.producer is None and source.bounds is None:
            return None
        if op := source.producer:
            makers.append(op)
            fresh = [v for v in op.inputs if v.type.dtype in HALF + WIDE and v not in seen]
            seen.update(fresh)
            pending += fresh
    return makers
