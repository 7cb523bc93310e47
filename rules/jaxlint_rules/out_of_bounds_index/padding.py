"""Tell indices that are out of range as padding, since what they reach is then left out."""

from collections.abc import Collection

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.dataflow import traits_of

from .indices import Overrun

MOST_STEPS = 40


def is_padding(graph: Graph, overrun: Overrun, dropping_writes: Collection[Op]) -> bool:
    """Whether an array of indices reads what is then left out, or writes what has been masked."""
    op = overrun.op
    count = op.inputs[1].type.size // len(op.params["axes"]) if op.traits.indexes else 1
    if count == 1:
        return False
    if op.primitive != "gather":
        maker = graph.origin(op.inputs[2]).producer
        return maker is not None and _applies_a_mask(graph, maker, count)
    steps = [op]
    for step in steps:
        for user in (user for value in step.outputs for user in graph.users(value)):
            if user.backward or user in steps or len(steps) > MOST_STEPS or not user.outputs:
                continue
            has_every_index = user.outputs[0].type.size % count == 0
            is_cut = not has_every_index and _trims_the_end(user, overrun.length)
            is_patched = user.primitive == "scatter" and user.inputs[0].producer is step
            is_masked = _applies_a_mask(graph, user, count, steps)
            if is_cut or is_patched or is_masked or user in dropping_writes:
                return True
            if has_every_index:
                steps.append(user)
    return False


def _trims_the_end(op: Op, length: int) -> bool:
    """Trimming keeps most of an array, or as much as was indexed. A glance at `y[:3]` does not."""
    if op.primitive != "slice":
        return False
    axes = zip(op.params["start"], op.outputs[0].type.shape, op.inputs[0].type.shape, strict=True)
    keeps_most = 2 * op.outputs[0].type.size >= op.inputs[0].type.size
    return any(start + n < whole and (keeps_most or n == length) for start, n, whole in axes)


def _applies_a_mask(graph: Graph, op: Op, count: int, reading: Collection[Op] = ()) -> bool:
    """A mask has a truth value or a given weight for each index, and is not what is being read."""
    primitive = graph.primitive_of(op)
    if primitive not in ("mul", "select_n") and not traits_of(primitive).contraction:
        return False
    masks = map(graph.origin, op.inputs[:1] if primitive == "select_n" else op.inputs)
    others = (mask for mask in masks if mask.producer not in reading)
    return any(mask.type.size == count and _may_mark_padding(mask) for mask in others)


def _may_mark_padding(mask: Value) -> bool:
    if mask.type.dtype != "bool":
        return mask.bounds is not None and mask.bounds[0] <= 0 <= mask.bounds[1]
    # A test of floating-point data, such as the sign of a velocity, knows nothing of indices.
    tested = mask.producer.inputs if mask.producer else []
    return not any(value.type.dtype.startswith(("f", "bf")) for value in tested)
