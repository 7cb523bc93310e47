import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Hazard, Label, Op, Rule
from jaxlint.rule.dataflow import broadcast_shape, crossed_pair, fate_of, how_to_align
from jaxlint.rule.record import Broadcast, Shape, Site
from jaxlint.rule.syntax import syntax, syntax_at

from .intent import why_meant


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph = context.graph
    # One mistake often crosses the same two arrays several times on the way to one sum.
    covered: set[Op] = set()
    for broadcast, ops in graph.ops_by_call(Broadcast).items():
        site, pair = graph.site(broadcast.site), crossed_pair(broadcast.shapes)
        crossing = _crossing(context, ops) if pair and site.frames else None
        # `grad` may need no more of the result than its part in the backward pass.
        if pair is None or crossing is None or not any(map(graph.is_live, ops)):
            continue
        shapes = [broadcast.shapes[i] for i in pair]
        if len(shapes[0]) == len(shapes[1]):
            continue
        operands = _operands(context, site, broadcast, pair)
        fate = fate_of(graph, crossing.outputs[0])
        if reason := why_meant(context, broadcast, crossing, operands, fate):
            yield Exemption(site.frames[0], reason)
            continue
        if fate.may_be_a_matrix:
            yield Exemption(site.frames[0], "the result may be used as a matrix")
        elif crossing not in covered and covered.isdisjoint(fate.ops):
            yield _hazard(context, site, crossing, shapes, operands)
        covered |= fate.ops


def _crossing(context: Context, ops: list[Op]) -> Op | None:
    """The equation that makes the broadcast result."""
    forward = [op for op in ops if not op.backward and not op.scopes]
    # A function that is not jitted, such as a density, tags only the step that adds an axis.
    onward = (user for op in forward for value in op.outputs for user in context.graph.users(value))
    for op in (*forward, *onward):
        shapes = [value.type.shape for value in op.inputs]
        if op.traits.elementwise and crossed_pair(shapes):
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
    return [node.func, *syntax.arguments(node)]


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
        help=f"{how_to_align(shapes)}; if the table is meant, index the other with `[None]`",
    )


RULE = Rule(
    name="outer-broadcast",
    summary="An element-wise operation crosses (N, 1) with (N,), giving (N, N)",
    check=check,
    category="correctness",
)
