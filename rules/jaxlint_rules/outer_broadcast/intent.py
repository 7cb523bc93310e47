"""Tell a broadcast that was meant from one that a stray unit axis made."""

import ast

from jaxlint.rule import Context, Op
from jaxlint.rule.dataflow import Fate, shaper_of, spells_out_axes
from jaxlint.rule.record import Broadcast
from jaxlint.rule.syntax import called_name


def why_meant(
    context: Context, broadcast: Broadcast, crossing: Op, operands: list[ast.expr], fate: Fate
) -> str | None:
    """`crossing` makes the broadcast result, from `operands` as the source has them."""
    graph, site = context.graph, context.graph.site(broadcast.site)
    if not operands or len(crossing.inputs) != 2:
        return "only the source could show what was meant"
    called = (called_name(context.sources[site.frames[0].path], node) for node in operands)
    if crossing.traits.comparison and any(name.endswith("numpy.arange") for name in called):
        return "it compares with positions, as a length mask or a one-hot encoding does"
    if len(set(map(graph.origin, crossing.inputs))) == 1:
        return "an array meets itself only to make all its pairs"
    if broadcast in crossing.calls:
        row_is_first = len(broadcast.shapes[0]) < len(broadcast.shapes[1])
    else:
        row_is_first = broadcast in getattr(crossing.inputs[0].producer, "calls", ())
    ordered = crossing.inputs if row_is_first else crossing.inputs[::-1]
    row, column = (shaper_of(graph, value, broadcast) for value in ordered)
    is_derivative = any(op and op.backward for op in (column, graph.origin(ordered[1]).producer))
    if _is_product(column) or is_derivative:
        return None  # The unit axis is a layer's one output, or a derivative by its one input.
    if not _is_product(row) and _is_summed_along_one_axis(fate, broadcast):
        return "the result is summed along one axis only"
    written_column = operands[-1] if row_is_first else operands[0]
    if column is None and _is_product(row) and isinstance(written_column, ast.Name):
        return None
    if column and column.traits.layout and column.frames:
        is_written_here = column.frames[0].line == site.frames[0].line
        if site.libraries and column.frames == site.frames:
            return "the library adds the unit axis itself"
        if _is_product(row) and not is_written_here:
            # Predictions meet targets that were made a column, unless both are scores to be ranked.
            is_ranking = _is_product(shaper_of(graph, column.inputs[0]))
            return "both are scores, as in a ranking" if is_ranking else None
        callers = [frame.function for frame in site.frames[1:2] if frame.function != "<module>"]
        if column.frames[0].function in callers and column.frames[1:] == site.frames[2:]:
            return "the caller adds the unit axis"
    is_spelled = any(spells_out_axes(context.sources, n, site.frames, False) for n in operands)
    return "the code adds the unit axis itself" if is_spelled else None


def _is_summed_along_one_axis(fate: Fate, broadcast: Broadcast) -> bool:
    """A density or a convolution keeps a result for each row. A loss keeps none."""
    length = max(size for shape in broadcast.shapes for size in shape)
    sums = [(*op.inputs, *op.outputs) for op in fate.ops if op.primitive == "reduce_sum"]
    sizes = [[value.type.size for value in values] for values in sums]
    return bool(sums) and all(before == after * length for before, after in sizes)


def _is_product(op: Op | None) -> bool:
    return op is not None and op.traits.contraction
