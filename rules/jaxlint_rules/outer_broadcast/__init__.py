import ast
from collections.abc import Iterator

from jaxlint.analyses.broadcasts import broadcast_shape, crossed_pair, spells_out_axes
from jaxlint.analyses.surroundings import syntax_at
from jaxlint.analyses.tables import fate_of, shaper_of
from jaxlint.graph import primitives
from jaxlint.record import Broadcast, Shape, Site
from jaxlint.rule import Context, Hazard, Label, Op, Rule
from jaxlint.source.file import last_name

_COMPARISONS = ("eq", "ge", "gt", "le", "lt", "ne")


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    # One mistake often crosses the same two arrays several times on the way to one sum.
    covered: set[Op] = set()
    for broadcast, ops in graph.ops_by_call(Broadcast).items():
        site, pair = graph.site(broadcast.site), crossed_pair(broadcast.shapes)
        crossing = _crossing(context, ops) if pair and site.frames else None
        if pair is None or crossing is None or not graph.is_live(crossing):
            continue
        shapes = [broadcast.shapes[i] for i in pair]
        operands = _operands(context, site, broadcast, pair)
        if len(shapes[0]) == len(shapes[1]) or _is_meant(context, broadcast, crossing, operands):
            continue
        fate = fate_of(graph, crossing.outputs[0])
        if not fate.is_used_as_matrix and crossing not in covered and covered.isdisjoint(fate.ops):
            yield _hazard(context, site, crossing, shapes, operands)
        covered |= fate.ops


def _crossing(context: Context, ops: list[Op]) -> Op | None:
    """The equation whose result is the table."""
    forward = [op for op in ops if not op.backward and not op.scopes]
    # A function that is not jitted, such as a density, tags only the step that adds an axis.
    onward = (user for op in forward for value in op.outputs for user in context.graph.users(value))
    for op in (*forward, *onward):
        shapes = [value.type.shape for value in op.inputs]
        if op.primitive in primitives.ELEMENTWISE and crossed_pair(shapes):
            return op
    return None


def _operands(
    context: Context, site: Site, broadcast: Broadcast, pair: tuple[int, int]
) -> list[ast.expr]:
    """The two crossed operands, or all that a library's function is given."""
    node = syntax_at(context.sources, site.frames[0])
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.AugAssign):
        return [node.target, node.value]
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if not isinstance(node, ast.Call):
        return []
    if not site.libraries and len(node.args) == len(broadcast.shapes):
        return [node.args[i] for i in pair]
    return [node.func, *node.args, *(keyword.value for keyword in node.keywords)]


def _is_meant(
    context: Context, broadcast: Broadcast, crossing: Op, operands: list[ast.expr]
) -> bool:
    """Whether the column was given its unit axis in order to make this table."""
    graph, site = context.graph, context.graph.site(broadcast.site)
    if not operands or len(crossing.inputs) != 2:
        return True  # Only the source shows what was meant.
    if crossing.primitive in _COMPARISONS and any(map(_counts_positions, operands)):
        return True  # A length mask, or a one-hot encoding.
    if broadcast in crossing.calls:
        row_is_first = len(broadcast.shapes[0]) < len(broadcast.shapes[1])
    else:
        row_is_first = broadcast in getattr(crossing.inputs[0].producer, "calls", ())
    ordered = crossing.inputs if row_is_first else crossing.inputs[::-1]
    row, column = (shaper_of(graph, value, broadcast) for value in ordered)
    if _is_product(column):
        return False  # The unit axis is a layer's one output, whatever was done to its input.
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


def _counts_positions(operand: ast.expr) -> bool:
    return isinstance(operand, ast.Call) and last_name(operand.func) == "arange"


def _is_product(op: Op | None) -> bool:
    return op is not None and op.primitive in primitives.CONTRACTIONS


def _hazard(
    context: Context, site: Site, crossing: Op, shapes: list[Shape], operands: list[ast.expr]
) -> Hazard:
    source = context.sources[site.frames[0].path]
    is_own = len(operands) == 2 and not site.libraries
    labelled = zip(operands, shapes, strict=True) if is_own else ()
    actor = f"{site.libraries[-1]} broadcasts" if site.libraries else "this broadcasts"
    return Hazard(
        f"{actor} {shapes[0]} against {shapes[1]}, giving {broadcast_shape(shapes)}",
        at=site.frames[0],
        witness=crossing,
        labels=tuple(Label(source.frame_of(node), f"shape {shape}") for node, shape in labelled),
        note="each element is combined with every other, not with its own counterpart",
        help="drop the unit axis with `.squeeze(-1)`; if the table is meant, write `[None, :]`",
    )


RULE = Rule(
    name="outer-broadcast",
    summary="An element-wise operation crosses (N, 1) with (N,), giving (N, N)",
    check=check,
    category="correctness",
)
