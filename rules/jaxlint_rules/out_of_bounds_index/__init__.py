import ast
from collections.abc import Iterator

from jaxlint.analyses.indices import Overrun, overruns
from jaxlint.analyses.ownership import is_users
from jaxlint.analyses.surroundings import callee_at, statement_at, syntax_at
from jaxlint.record import CutLists
from jaxlint.rule import Context, Hazard, Rule

from .padding import is_padding

# Other functions of JAX, such as `segment_sum` and `bincount`, are meant to drop such indices.
_INDEXERS = frozenset(
    "add apply divide dynamic_index_in_dim dynamic_slice dynamic_slice_in_dim "
    "dynamic_update_index_in_dim dynamic_update_slice dynamic_update_slice_in_dim get max min mul "
    "multiply power set subtract take take_along_axis".split()
)


def check(context: Context) -> Iterator[Hazard]:
    reported = set()
    found = overruns(context.graph)
    writes = {overrun.op for overrun in found if overrun.op.primitive.startswith("scatter")}
    for overrun in found:
        if not _is_unasked_for(context, overrun) or _follows_a_cut_loop(context, overrun):
            continue
        if not overrun.op.libraries and is_padding(context.graph, overrun, writes):
            continue
        at = overrun.moment.frames[0]
        # `x.at[i].set(x[i] + 1)` is one mistake.
        place = statement_at(context.sources, at) or at
        if place not in reported:
            reported.add(place)
            array = overrun.op.inputs[0].type
            effect = "it takes the nearest place, or gives NaN"
            if overrun.op in writes:
                effect = "the update is dropped"
            yield Hazard(
                f"index {overrun.position} is out of range for axis {overrun.axis} of {array}",
                at=at,
                witness=overrun.moment,
                note=f"JAX raises no error: {effect}",
                help='mend the index or the shape; if this is meant, say so with `mode="clip"`, '
                '`"fill"` or `"drop"`',
            )


def _is_unasked_for(context: Context, overrun: Overrun) -> bool:
    op = overrun.op
    if not is_users(op):
        return False
    node = syntax_at(context.sources, op.frames[0])
    if node is None:
        return False
    if isinstance(node, ast.Call) and any(
        k.arg in ("mode", "fill_value", None) for k in node.keywords
    ):
        return False
    if isinstance(context.sources[op.frames[0].path].parents.get(node), ast.Expr):
        return False  # A notebook shows the result, and nothing computes with it.
    if op.libraries:
        return op.primitive == "gather"  # An embedding, or a loss that picks by label.
    return isinstance(node, ast.Subscript) or callee_at(context.sources, op.frames[0]) in _INDEXERS


def _follows_a_cut_loop(context: Context, overrun: Overrun) -> bool:
    """Whether the array may be short only because it was made from a list that the dry run cut."""
    cuts = context.graph.record.observed(CutLists)
    return any(c.event <= overrun.moment.event and overrun.length <= 2 * c.longest for c in cuts)


RULE = Rule(
    name="out-of-bounds-index",
    summary="An index is known to be out of range, and is silently clamped or dropped",
    check=check,
    category="correctness",
)
