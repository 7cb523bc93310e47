import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Hazard, Rule
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import CutLists
from jaxlint.rule.syntax import callee_at, statement_at, syntax_at

from .fills import spreader_of_nan
from .indices import Overrun, overruns
from .padding import is_padding

# Other functions of JAX, such as `segment_sum` and `bincount`, are meant to drop such indices.
_INDEXERS = frozenset(
    "add apply divide dynamic_index_in_dim dynamic_slice dynamic_slice_in_dim "
    "dynamic_update_index_in_dim dynamic_update_slice dynamic_update_slice_in_dim get max min mul "
    "multiply power set subtract take take_along_axis".split()
)


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph, reported = context.graph, set()
    found = overruns(graph)
    writes = {o.op for o in found if o.op.primitive.startswith("scatter") and not o.is_tested}
    for overrun in found:
        if not _is_unasked_for(context, overrun) or _follows_a_cut_loop(context, overrun):
            continue
        op, at = overrun.op, overrun.moment.frames[0]
        # `x.at[i].set(x[i] + 1)` is one mistake.
        place = statement_at(context.sources, at) or at
        if place in reported:
            continue
        is_masked = overrun.is_tested or (not op.libraries and is_padding(graph, overrun, writes))
        spreader = spreader_of_nan(graph, op) if is_masked else None
        if is_masked and not spreader:
            yield Exemption(at, "what the index reaches is masked or left out")
            continue
        reported.add(place)
        effect = "it takes the nearest place, or gives NaN"
        if op in writes:
            effect = "the update is dropped"
        elif spreader:
            spoilt = "gradient" if spreader.backward else "result"
            effect = f"it gives NaN, which the mask does not keep out of the {spoilt}"
        yield Hazard(
            f"index {overrun.position} is out of range for axis {overrun.axis} "
            f"of {op.inputs[0].type}",
            at=at,
            witness=overrun.moment,
            note=f"JAX raises no error: {effect}",
            help=_advice(context, overrun, is_masked),
        )


def _advice(context: Context, overrun: Overrun, is_masked: bool) -> str:
    """Only some ways of indexing take a `mode`."""
    op, frame = overrun.op, overrun.op.frames[0]
    if is_masked or op.libraries:
        first = "mask the index too" if is_masked else "make the table larger, or mask the index"
        return f"{first}, before it is used: `jnp.where((0 <= i) & (i < {overrun.length}), i, 0)`"
    if (callee_at(context.sources, frame) or "").startswith("dynamic_"):
        return "mend the start, or pad the array so that the window fits"
    if isinstance(syntax_at(context.sources, frame), ast.Subscript):
        spelling = '.at[...].get(mode="clip")'
    else:
        spelling = 'mode="drop"' if op.primitive.startswith("scatter") else 'mode="clip"'
    return f"mend the index or the shape; if this is meant, say so with `{spelling}`"


def _is_unasked_for(context: Context, overrun: Overrun) -> bool:
    op = overrun.op
    node = syntax_at(context.sources, op.frames[0]) if is_users(op) else None
    keywords = node.keywords if isinstance(node, ast.Call) else ()
    if node is None or any(keyword.arg in ("mode", "fill_value", None) for keyword in keywords):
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
