"""Work out the extremes of the indices that the code fixes, and find those out of range."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.rule import Graph, Moment, Op, Value
from jaxlint.rule.dataflow import Replay


class Span(NamedTuple):
    """Some element is `low` and some is `high`, in some iteration of the loops it varies with."""

    low: int
    high: int
    # The arrays and the scans that it varies with.
    sources: frozenset[Value | Op] = frozenset()
    # If it was joined from parts, as the indices of several axes are, those of each.
    parts: tuple[Span | None, ...] = ()
    # What has been added to its negative elements, as JAX adds the length of the axis.
    wrapped_by: int = 0


class Overrun(NamedTuple):
    op: Op
    moment: Moment
    axis: int
    length: int
    position: int
    # Code that compares an index with something expects it to be out of range, and masks that.
    is_tested: bool = False


def overruns(graph: Graph) -> list[Overrun]:
    replay = _IndexReplay(graph)
    if replay.with_indexing:
        replay.run()
    return [
        found._replace(is_tested=not replay.tested.isdisjoint(span.sources))
        for found, span in replay.found
    ]


class _IndexReplay(Replay[Span | None]):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.found: list[tuple[Overrun, Span]] = []
        self.tested: set[Value | Op] = set()
        indexing = [op for op in graph.ops if _is_indexing(op)]
        self.with_indexing = {outer for op in indexing for outer in (op, *op.enclosing())}

    def new(self, value: Value) -> Span | None:
        if value.bounds is None or not _is_integer(value) or math.isinf(value.bounds[0]):
            return None
        low, high = map(int, value.bounds)
        return Span(low, high, frozenset() if low == high else frozenset([value]))

    def apply(self, op: Op, operands: list[Span | None]) -> list[Span | None]:
        if op.function == "jax.random.randint":
            return [_drawn(op, *operands[-2:])]
        if op.scopes:
            if op.primitive == "scan" and op in self.with_indexing:
                self._scan(op, operands)
            is_new = op is self.event or op.parent is not None or any(operands)
            is_relevant = (is_new and op in self.with_indexing) or (
                len(op.outputs) <= 2 and any(v.type.dtype[0] in "biu" for v in op.outputs)
            )
            # A branch or a while may be there to keep an index in range, and is not entered.
            return super().apply(op, operands) if is_relevant else []
        if op in self.with_indexing:
            self.found += self._check(op, operands)
        elif op.traits.comparison and not _tests_for_negatives(op, operands):
            self.tested.update(source for span in operands if span for source in span.sources)
        if not op.outputs or not _is_integer(op.outputs[0]) or 0 in op.outputs[0].type.shape:
            return []
        return operands if op.traits.keeps_extremes else [_result(op, operands)]

    def _scan(self, op: Op, operands: list[Span | None]) -> None:
        scope, iterations = op.scopes[0], op.params["length"]
        constants, carry, sequences = op.loop_parts(operands)
        counters: list[Span | None] = []
        for start, before, after in zip(
            carry, scope.inputs[len(constants) :], scope.outputs, strict=False
        ):
            step = _step(before, after)
            if start is None or start.sources or step is None:
                counters.append(None)
            else:
                low, high = sorted((start.low, start.low + step * (iterations - 1)))
                counters.append(Span(low, high, frozenset([op])))
        rows = [span and Span(span.low, span.high, span.sources | {op}) for span in sequences]
        if iterations:
            self.enter(scope, [*constants, *counters, *rows])

    def _check(self, op: Op, operands: list[Span | None]) -> Iterator[tuple[Overrun, Span]]:
        for axis, span, width in _indices(op, operands):
            length = op.inputs[0].type.shape[axis]
            if span and length and span.wrapped_by in (0, length):
                if span.low < 0:
                    yield Overrun(op, self.moment(op), axis, length, span.low - length), span
                elif span.high + width > length:
                    yield Overrun(op, self.moment(op), axis, length, span.high + width - 1), span


def _is_indexing(op: Op) -> bool:
    return (op.traits.slices_dynamically or op.traits.indexes) and not op.backward


def _tests_for_negatives(op: Op, operands: list[Span | None]) -> bool:
    """As JAX does itself, in order to wrap them."""
    return op.primitive == "lt" and operands[1] == Span(0, 0)


def _is_integer(value: Value) -> bool:
    return value.type.dtype[0] in "iu"


def _step(before: Value, after: Value) -> int | None:
    """What each iteration of a scan adds to a part of its carry, if that is a constant."""
    op = after.producer
    if op is None or op.primitive not in ("add", "sub") or op.inputs[0] is not before:
        return None
    bounds = op.inputs[1].bounds
    if bounds is None or bounds[0] != bounds[1] or not _is_integer(before):
        return None
    return int(bounds[0] if op.primitive == "add" else -bounds[0])


def _indices(op: Op, operands: list[Span | None]) -> Iterator[tuple[int, Span | None, int]]:
    """Each axis that is indexed, with its index and how many elements that is the start of."""
    if op.primitive == "dynamic_slice":
        widths = op.outputs[0].type.shape
        yield from zip(range(len(widths)), operands[1:], widths, strict=False)
    elif op.primitive == "dynamic_update_slice":
        widths = op.inputs[1].type.shape
        yield from zip(range(len(widths)), operands[2:], widths, strict=False)
    elif stack := operands[1]:
        axes = op.params["axes"]
        columns = (stack,) if len(axes) == 1 else stack.parts
        if len(columns) == len(axes):
            yield from ((axis, span, 1) for axis, span in zip(axes, columns, strict=True))


def _result(op: Op, operands: list[Span | None]) -> Span | None:
    result, known = op.outputs[0], [span for span in operands if span]
    if op.primitive == "iota":
        return Span(0, result.type.shape[op.params["axis"]] - 1, frozenset([result]))
    if op.primitive == "select_n" and len(operands) == 3 and operands[1] and operands[2]:
        return _wrapped(operands[1], operands[2])
    if op.traits.joins and known:
        low, high = min(span.low for span in known), max(span.high for span in known)
        sources = frozenset[Value | Op]([result]).union(*(span.sources for span in known))
        return Span(low, high, sources, parts=tuple(operands))
    compute = op.traits.arithmetic if op.traits.monotonic else None
    if compute and len(known) == 2 and _meet_in_every_way(op, *known):
        a, b = known
        ends = [compute(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return Span(min(ends), max(ends), a.sources | b.sources)
    return None


def _drawn(op: Op, least: Span | None, limit: Span | None) -> Span | None:
    """Sooner or later, `randint` gives each number of its range."""
    if least is None or limit is None or least.sources or limit.sources or limit.low <= least.low:
        return None
    return Span(least.low, limit.low - 1, frozenset(op.outputs))


def _wrapped(plain: Span, shifted: Span) -> Span | None:
    """The result of `where(i < 0, i + length, i)`, as far as it matters for being in range."""
    length = shifted.low - plain.low
    if length <= 0 or shifted.high - plain.high != length:
        return None
    low, high = (end + length if end < 0 else end for end in (plain.low, plain.high))
    return plain._replace(low=min(low, high), high=max(low, high), parts=(), wrapped_by=length)


def _meet_in_every_way(op: Op, a: Span, b: Span) -> bool:
    """Whether each extreme of one operand is combined with each extreme of the other."""
    if a.wrapped_by or b.wrapped_by or a.sources & b.sources:
        return False
    first, second, result = (v.type.size for v in (*op.inputs, *op.outputs))
    return a.low == a.high or b.low == b.high or first * second == result
