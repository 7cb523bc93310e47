"""Find a dropout mask that a `vmap` draws once, for all the examples of a batch.

Any other draw that the lanes share may be meant, as one sample of a model's weights is. So may a
mask under a `vmap` that is outside the gradient, as in a sweep over learning rates.
"""

import ast
from collections.abc import Iterator

from jaxlint.analyses.surroundings import resolved_callee_at
from jaxlint.record import Differentiation
from jaxlint.rule import Context, Frame, Op


def shared_masks(context: Context) -> Iterator[tuple[Frame, Op]]:
    """Each call of a mapped function that draws one, with its first such draw."""
    graph, seen = context.graph, set[Frame]()
    for op in graph.ops:
        if op.params.get("name") == "_bernoulli" and op.calls_of(Differentiation):
            # A key that is mapped has an axis for the lanes.
            if op.inputs[0].type.shape or not _is_stretched(context, op):
                continue
            outside = graph.site(op.calls_of(Differentiation)[-1].site).frames
            inside = [frame for frame in op.frames if frame not in (*outside, *seen)]
            if mapped := next((frame for frame in inside if _calls_a_vmap(context, frame)), None):
                seen.add(mapped)
                yield mapped, op


def _is_stretched(context: Context, draw: Op) -> bool:
    """A mask of weights is applied once, and a single coin may skip a layer for the whole batch."""
    size = draw.outputs[0].type.size
    results = (value for op in context.graph.readers(draw.outputs[0]) for value in op.outputs)
    return size > 1 and any(value.type.size > size for value in results)


def _calls_a_vmap(context: Context, frame: Frame) -> bool:
    callee = resolved_callee_at(context.sources, frame)
    wrappers = (wrapper.at.node for wrapper in callee.wrappers) if callee else ()
    return any("vmap" in ast.unparse(node) for node in wrappers)
