"""Find a dropout mask that a `vmap` draws once, for all the examples of a batch.

Any other draw that batch elements share may be meant, as one sample of a model's weights is. So may
a mask under a `vmap` that is outside the gradient, as in a sweep over learning rates.
"""

import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Frame, Op
from jaxlint.rule.record import Differentiation
from jaxlint.rule.syntax import resolved_callee_at

_VMAPS = ("equinox.filter_vmap", "flax.linen.vmap", "flax.nnx.vmap", "haiku.vmap", "jax.vmap")


def shared_masks(context: Context) -> Iterator[tuple[Frame, Op]]:
    """Each call of a mapped function that draws one, with its first such draw."""
    graph, seen = context.graph, set[Frame]()
    for op in graph.ops:
        if op.function == "jax.random.bernoulli" and op.calls_of(Differentiation):
            # A key that is mapped has an axis for the batch.
            if op.inputs[0].type.shape or not _is_stretched(context, op):
                continue
            outside = graph.stack(op.calls_of(Differentiation)[-1].site)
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
    wrappers = (wrapper.at for wrapper in callee.wrappers) if callee else ()
    names = (at.source.qualified_name(node) or "" for at in wrappers for node in ast.walk(at.node))
    return any(name in _VMAPS for name in names)
