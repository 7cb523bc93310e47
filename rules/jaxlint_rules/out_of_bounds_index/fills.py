"""Follow the NaN that a gather gives for an index that is out of range."""

import math

from jaxlint.rule import Graph, Op

MOST_STEPS = 400


def spreader_of_nan(graph: Graph, gather: Op) -> Op | None:
    """The equation that sums over the indices before a `where` has replaced what they read.

    A mask on the output does not reach the backward pass, which multiplies the NaN by zero.
    """
    fill = gather.params.get("fill_value")
    if gather.params.get("mode") != "FILL_OR_DROP" or not isinstance(fill, float) or fill == fill:
        return None
    axes = [size for size in gather.inputs[1].type.shape[:-1] if size > 1]
    steps = [gather]
    for step in steps:
        for user in (user for value in step.outputs for user in graph.users(value)):
            if user in steps or len(steps) > MOST_STEPS or not graph.is_live(user):
                continue
            traits = user.traits
            if traits.contraction or user.primitive == "reduce_sum":
                if not _has_axes(user.outputs[0].type.shape, axes):
                    return user
                steps.append(user)
            elif traits.layout or (traits.elementwise and _keeps_nan(graph, user)):
                steps.append(user)
    return None


def _keeps_nan(graph: Graph, op: Op) -> bool:
    # XLA turns a product with truth values into a select.
    values = (*op.outputs, *map(graph.origin, op.inputs))
    return op.primitive != "select_n" and all(value.type.dtype != "bool" for value in values)


def _has_axes(shape: tuple[int, ...], axes: list[int]) -> bool:
    return math.prod(axes) in shape or all(shape.count(size) >= axes.count(size) for size in axes)
