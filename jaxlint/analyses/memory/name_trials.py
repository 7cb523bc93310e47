"""Try mending a checkpoint's names. That spares work, and the values that it saves cost memory."""

from __future__ import annotations

from collections.abc import Sequence

from jaxlint.analyses.memory import trials
from jaxlint.analyses.memory.flops import count_flops
from jaxlint.analyses.memory.trials import Trial
from jaxlint.graph import Graph, Op
from jaxlint.record import Change, Rerun, Variation


def try_name(graph: Graph, rerun: Rerun, witness: Op, change: Change) -> Trial | None:
    """Its bytes are those that the checkpoints of the gradient of `witness` save."""
    varied = trials.graph_after(graph, *rerun([Variation((change,))]))
    if varied is None:
        return None
    gradient = [trials.gradient_stack(graph, witness)]
    old, new = trials.gradient_ops(graph, gradient), trials.gradient_ops(varied, gradient)
    extra = count_flops(varied, new) / max(1, count_flops(graph, old)) - 1
    return Trial(change, "", _bytes_saved(graph, old), _bytes_saved(varied, new), extra)


def _bytes_saved(graph: Graph, ops: Sequence[Op]) -> int:
    saved = {}
    for op in ops:
        if op.primitive == "remat2" and op.params["differentiated"] and graph.is_live(op):
            # Inside a scan, each step's values arrive as a slice of a stack.
            for value in map(graph.source, op.inputs):
                if trials.is_kept_from_forward_pass(graph, value):
                    saved[value] = value.type.nbytes
    return sum(saved.values())
