"""Tell a table that was meant from one that a stray unit axis made."""

import ast

from jaxlint.analyses.broadcasts import spells_out_axes
from jaxlint.analyses.tables import Fate, shaper_of
from jaxlint.graph import primitives
from jaxlint.record import Broadcast
from jaxlint.rule import Context, Op
from jaxlint.source.file import last_name


def is_meant(
    context: Context, broadcast: Broadcast, crossing: Op, operands: list[ast.expr], fate: Fate
) -> bool:
    """`crossing` makes the table, from `operands` as the source has them."""
    graph, site = context.graph, context.graph.site(broadcast.site)
    if not operands or len(crossing.inputs) != 2:
        return True  # Only the source shows what was meant.
    if crossing.primitive in primitives.COMPARISONS and any(map(_counts_positions, operands)):
        return True  # A length mask, or a one-hot encoding.
    if len(set(map(graph.origin, crossing.inputs))) == 1:
        return True  # An array meets itself only to make all its pairs.
    if broadcast in crossing.calls:
        row_is_first = len(broadcast.shapes[0]) < len(broadcast.shapes[1])
    else:
        row_is_first = broadcast in getattr(crossing.inputs[0].producer, "calls", ())
    ordered = crossing.inputs if row_is_first else crossing.inputs[::-1]
    row, column = (shaper_of(graph, value, broadcast) for value in ordered)
    is_derivative = any(op and op.backward for op in (column, graph.origin(ordered[1]).producer))
    if _is_product(column) or is_derivative:
        return False  # The unit axis is a layer's one output, or a derivative by its one input.
    if not _is_product(row) and _is_summed_along_one_axis(fate, broadcast):
        return True
    if column is None and _is_product(row) and isinstance(operands[-row_is_first], ast.Name):
        return False
    if column and column.primitive in primitives.LAYOUT and column.frames:
        is_written_here = column.frames[0].line == site.frames[0].line
        if site.libraries and column.frames == site.frames:
            return True
        if _is_product(row) and not is_written_here:
            # Predictions meet targets that were made a column, unless both are scores to be ranked.
            return _is_product(shaper_of(graph, column.inputs[0]))
        callers = [frame.function for frame in site.frames[1:2] if frame.function != "<module>"]
        if column.frames[0].function in callers and column.frames[1:] == site.frames[2:]:
            return True
    return any(spells_out_axes(context.sources, node, site.frames, False) for node in operands)


def is_used_as_table(fate: Fate) -> bool:
    # The graph does not follow a program that ran before, so anything may happen in it.
    is_hidden = any(op.primitive == "jit" for op in fate.ops)
    joins = (op for op in fate.ops if op.primitive == "concatenate")
    return fate.is_used_as_matrix or is_hidden or any(op.params["axis"] > 0 for op in joins)


def _is_summed_along_one_axis(fate: Fate, broadcast: Broadcast) -> bool:
    """A density or a convolution keeps a result for each row. A loss keeps none."""
    length = max(size for shape in broadcast.shapes for size in shape)
    sums = [(*op.inputs, *op.outputs) for op in fate.ops if op.primitive == "reduce_sum"]
    sizes = [[value.type.size for value in values] for values in sums]
    return bool(sums) and all(before == after * length for before, after in sizes)


def _counts_positions(operand: ast.expr) -> bool:
    return isinstance(operand, ast.Call) and last_name(operand.func) == "arange"


def _is_product(op: Op | None) -> bool:
    return op is not None and op.primitive in primitives.CONTRACTIONS
