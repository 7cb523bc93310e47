"""What becomes of the table that a broadcast makes, and where its column came from."""

from __future__ import annotations

from typing import NamedTuple

from jaxlint.graph import Graph, Op, Value, primitives
from jaxlint.record import Call

MOST_STEPS = 200
# These only make sense for an array whose rows and columns are different things.
_READ_AS_MATRIX = primitives.CONTRACTIONS | frozenset(
    "argmax argmin cholesky cumsum dynamic_slice eigh gather lu reduce_max reduce_min scatter "
    "slice sort top_k transpose triangular_solve".split()
)


class Fate(NamedTuple):
    # The equations that take a table, or what is computed from it element by element.
    ops: set[Op]
    is_used_as_matrix: bool


def fate_of(graph: Graph, table: Value) -> Fate:
    ops: set[Op] = set()
    values, is_matrix = [table], False
    for value in values:
        for op in graph.users(value):
            if op.backward or op in ops or len(ops) > MOST_STEPS:
                continue
            ops.add(op)
            is_matrix |= op.primitive in _READ_AS_MATRIX and bool(op.outputs[0].type.shape)
            if op.primitive in primitives.ELEMENTWISE:
                values += op.outputs
                full = (other for other in op.inputs if other.type.shape == table.type.shape)
                is_matrix |= any(_is_own_table(graph, other, table) for other in full)
    return Fate(ops, is_matrix)


def shaper_of(graph: Graph, value: Value, before: Call | None = None) -> Op | None:
    """The equation that gave a value its shape, before a call gave it any more axes."""
    for _ in range(MOST_STEPS):
        value = graph.source(value)
        op = value.producer
        is_added = op and op.primitive in primitives.LAYOUT and before in op.calls
        if op and (is_added or op.primitive == "transpose"):  # `vmap` transposes its results.
            value = op.inputs[0]
            continue
        if op is None or op.primitive not in primitives.ELEMENTWISE:
            return op
        alike = [operand for operand in op.inputs if operand.type.shape == value.type.shape]
        if not alike:
            return op
        value = alike[-1] if op.primitive == "select_n" else alike[0]
    return None


def _is_own_table(graph: Graph, value: Value, table: Value) -> bool:
    """Whether an array is full in its own right, and not by broadcasting."""
    op = shaper_of(graph, value)
    if op is None:
        return True
    is_filled = op.primitive == "broadcast_in_dim" and not op.inputs[0].type.shape
    if is_filled and table.producer:  # As `ones((n, n))` is. A later one takes the table's shape.
        return op.order < table.producer.order
    size = value.type.size
    is_stretched = all(operand.type.size < size for operand in op.inputs)
    return op.primitive in _READ_AS_MATRIX or op.primitive == "iota" or not is_stretched
