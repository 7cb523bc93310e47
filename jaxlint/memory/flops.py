"""Count floating-point operations. XLA's own count takes a loop's body once."""

from __future__ import annotations

import math
from collections.abc import Iterable

from jaxlint.graph import Graph, Op


def count_flops(graph: Graph, ops: Iterable[Op]) -> int:
    """One for each element of an element-wise operation. A `while` counts as one iteration."""
    computing = (op for op in ops if not op.scopes and not op.traits.needs_no_flops)
    return sum(_flops_of(op) * times_run(op) for op in computing if graph.is_live(op))


def times_run(op: Op) -> int:
    scans = (outer for outer in op.enclosing() if outer.primitive == "scan")
    return math.prod(int(scan.params["length"]) for scan in scans)


def _flops_of(op: Op) -> int:
    shapes = [value.type.shape for value in (*op.inputs, *op.outputs)]
    if op.primitive == "dot_general":
        terms = math.prod(shapes[0][axis] for axis in op.params["contracting"])
    elif op.primitive == "conv_general_dilated":
        outputs = shapes[1][op.params["kernel_output_axis"]] * op.params["input_dilation"]
        terms = math.prod(shapes[1]) // max(1, outputs)
    else:
        return max(map(math.prod, shapes), default=0)
    return 2 * terms * math.prod(shapes[-1])
