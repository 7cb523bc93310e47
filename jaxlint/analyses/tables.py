"""What becomes of the table that a broadcast makes, and where its column came from."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from jaxlint.graph import Graph, Op, Value, primitives

MOST_STEPS = 200
# These only make sense for an array whose rows and columns are different things.
_READ_AS_MATRIX = primitives.CONTRACTIONS | frozenset(
    "argmax argmin cholesky cumsum dynamic_slice eigh gather lu reduce_max reduce_min scatter "
    "slice sort top_k transpose triangular_solve".split()
)


@dataclass
class Fate:
    """The equations that carry a table on, element by element."""

    ops: set[Op] = field(default_factory=set)
    is_used_as_matrix: bool = False


def fate_of(graph: Graph, table: Value) -> Fate:
    fate, values = Fate(), [table]
    for value in values:
        for op in graph.users(value):
            if op.backward or op in fate.ops or len(fate.ops) > MOST_STEPS:
                continue
            fate.ops.add(op)
            fate.is_used_as_matrix |= op.primitive in _READ_AS_MATRIX
            if op.primitive in primitives.ELEMENTWISE:
                values += op.outputs
                fate.is_used_as_matrix |= any(
                    _is_own_table(graph, other)
                    for other in op.inputs
                    if other.type.shape == table.type.shape
                )
    return fate


def shaper_of(graph: Graph, value: Value) -> Op | None:
    """The equation that gave a value its shape, which element-wise ones have handed on."""
    for _ in range(MOST_STEPS):
        value = graph.source(value)
        op = value.producer
        if op and op.primitive == "transpose":  # Such as `vmap` adds, to put its axis first.
            value = op.inputs[0]
            continue
        if op is None or op.primitive not in primitives.ELEMENTWISE:
            return op
        alike = [operand for operand in op.inputs if operand.type.shape == value.type.shape]
        if not alike:
            return op
        value = alike[-1] if op.primitive == "select_n" else alike[0]
    return None


def _is_own_table(graph: Graph, value: Value) -> bool:
    """Whether an array is full in its own right, and not by broadcasting."""
    op = shaper_of(graph, value)
    if op is None:
        return True
    size = math.prod(value.type.shape)
    is_stretched = all(math.prod(operand.type.shape) < size for operand in op.inputs)
    return op.primitive in _READ_AS_MATRIX or op.primitive == "iota" or not is_stretched
