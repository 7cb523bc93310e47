"""What becomes of the result of a broadcast, and where its column came from."""

from __future__ import annotations

from typing import NamedTuple

from jaxlint.graph import Graph, Op, Value
from jaxlint.shared.record import Call

MOST_STEPS = 200


class Fate(NamedTuple):
    # The equations that take the result, or what is computed from it element by element.
    ops: set[Op]
    is_used_as_matrix: bool

    @property
    def may_be_a_matrix(self) -> bool:
        # The graph does not follow a program that ran before, so anything may happen in it.
        is_hidden = any(op.primitive == "jit" for op in self.ops)
        joins = (op for op in self.ops if op.primitive == "concatenate")
        return self.is_used_as_matrix or is_hidden or any(op.params["axis"] > 0 for op in joins)


def fate_of(graph: Graph, result: Value) -> Fate:
    ops: set[Op] = set()
    values, is_matrix = [result], False
    for value in values:
        for op in graph.users(value):
            if op.backward or op in ops or len(ops) > MOST_STEPS:
                continue
            ops.add(op)
            is_matrix |= op.traits.reads_matrix and bool(op.outputs[0].type.shape)
            if op.traits.elementwise:
                values += op.outputs
                full = (other for other in op.inputs if other.type.shape == result.type.shape)
                is_matrix |= any(_is_full_itself(graph, other, result) for other in full)
    return Fate(ops, is_matrix)


def is_only_totalled(graph: Graph, result: Value, elements: int) -> bool:
    """Whether all that is done with a result is to reduce each table of `elements` to a number."""
    fate = fate_of(graph, result)
    ends = [op for op in fate.ops if not op.traits.elementwise]

    def totals(op: Op) -> bool:
        if not (op.traits.reduction or op.traits.scales):
            return False
        if op.outputs[0].type.size * elements <= result.type.size:
            return True
        users = [user for user in graph.users(op.outputs[0]) if not user.backward]
        return bool(users) and all(map(totals, users))

    return bool(ends) and not fate.may_be_a_matrix and all(map(totals, ends))


def shaper_of(graph: Graph, value: Value, before: Call | None = None) -> Op | None:
    """The equation that gave a value its shape, before a call gave it any more axes."""
    for _ in range(MOST_STEPS):
        value = graph.source(value)
        op = value.producer
        is_added = op and op.traits.layout and before in op.calls
        if op and (is_added or op.primitive == "transpose"):  # `vmap` transposes its results.
            value = op.inputs[0]
            continue
        if op is None or not op.traits.elementwise:
            return op
        alike = [operand for operand in op.inputs if operand.type.shape == value.type.shape]
        if not alike:
            return op
        value = alike[-1] if op.primitive == "select_n" else alike[0]
    return None


def _is_full_itself(graph: Graph, value: Value, result: Value) -> bool:
    """Whether an array is full in its own right, and not by broadcasting."""
    op = shaper_of(graph, value)
    if op is None:
        return True
    is_filled = op.primitive == "broadcast_in_dim" and not op.inputs[0].type.shape
    if is_filled and result.producer:  # As `ones((n, n))` is. A later one takes the result's shape.
        return op.order < result.producer.order
    size = value.type.size
    is_stretched = all(operand.type.size < size for operand in op.inputs)
    return op.traits.reads_matrix or op.primitive == "iota" or not is_stretched
