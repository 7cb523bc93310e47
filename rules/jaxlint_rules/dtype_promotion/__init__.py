import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Hazard, Op, Rule, Value, label_where_made
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.syntax import SourceFile, last_name, syntax_at

from .narrowing import narrowed
from .promotions import Promotion, promotions, stays_wide
from .spelled_types import spells

_TYPE_OPTIONS = ("dtype", "preferred_element_type")
_ASKS_FOR_A_TYPE = ("astype", "float32", "float64", *_TYPE_OPTIONS)


def check(context: Context) -> Iterator[Hazard]:
    yield from narrowed(context)
    # Promotions whose results run together are one finding.
    covered: set[Op] = set()
    for promotion in promotions(context.graph):
        op = promotion.op
        if is_users(op) and op not in covered and context.graph.is_live(op):
            onward = stays_wide(context.graph, promotion)
            if covered.isdisjoint(onward) and (cost := _cost(context, promotion, onward)):
                covered.update(onward)
                yield _promoted(context, promotion, cost)


def _cost(context: Context, promotion: Promotion, onward: list[Op]) -> str | None:
    """What the promotion leads to, unless that is nothing or is what was meant."""
    op, is_product = promotion.op, promotion.op.traits.contraction
    node = syntax_at(context.sources, op.frames[0])
    if op.libraries:
        source = context.sources[op.frames[0].path]
        is_accident = _calls_an_untyped_layer(source, node) or not _sets_a_layers_type(source)
        return "matrix products" if is_product and is_accident else None
    if isinstance(node, ast.Call) and any(k.arg in _TYPE_OPTIONS for k in node.keywords):
        return None
    places = {maker.frames[0] for maker in promotion.makers if maker.frames}
    is_asked_for = any(
        spells(context.sources[p.path], syntax_at(context.sources, p), _ASKS_FOR_A_TYPE)
        for p in places
    )
    if any(step.traits.contraction for step in onward):
        return None if is_asked_for and is_product else "matrix products"
    made = context.graph.source(promotion.wide).producer
    is_state = promotion.wide.type == op.outputs[0].type and made and made.event != op.event
    if is_asked_for or (is_state and context.graph.calls_users_jit(context.graph.events[op.event])):
        return None  # Such as an accumulator, or the wide copy of the weights.
    values = (value for step in onward for value in step.outputs)
    wider = (value for value in values if value.type.nbytes > promotion.half.type.nbytes)
    return "results" if any(_is_result(context, v) for v in wider) else None


def _calls_an_untyped_layer(source: SourceFile, node: ast.AST | None) -> bool:
    """As `nn.Dense(8)(x)` does."""
    layer = node.func if isinstance(node, ast.Call) else None
    return (
        isinstance(layer, ast.Call)
        and (source.qualified_name(layer.func) or "").startswith("flax.")
        and all(keyword.arg not in ("dtype", None) for keyword in layer.keywords)
    )


def _sets_a_layers_type(source: SourceFile) -> bool:
    """Whether some layer may be told to compute in 32 bits. A trace does not show which."""
    return any(
        keyword.arg == "dtype" and "float16" not in ast.unparse(keyword.value)
        for call in source.nodes(ast.Call)
        if (last_name(call.func) or "")[:1].isupper()
        for keyword in call.keywords
    )


def _is_result(context: Context, value: Value) -> bool:
    """Whether a jitted function returns it, or eager code goes no further with it."""
    graph = context.graph
    events = [op for copy in graph.copies(value) if (op := copy.producer) and op.eager]
    is_unused = bool(events) and not graph.users(value)
    return is_unused or any(graph.calls_users_jit(event) for event in events)


def _promoted(context: Context, promotion: Promotion, cost: str) -> Hazard:
    op, half, wide = promotion.op, promotion.half.type, promotion.wide.type
    labels = label_where_made(context.graph.origin(promotion.wide), "made here")
    is_scalar = not wide.shape and not promotion.makers
    advice = "cast the other operand with `.astype(x.dtype)`, or make it with `dtype=x.dtype`"
    if is_scalar or op.libraries:
        advice = "give the layer a `dtype`" if op.libraries else "use a Python number: `float(...)`"
    return Hazard(
        f"{half} is promoted to {wide.dtype} here, and so are the {cost} that follow",
        at=op.frames[0],
        witness=op,
        labels=tuple(label for label in labels if label.at != op.frames[0]),
        note="a NumPy scalar is not weakly typed, as a Python number is" if is_scalar else None,
        help=advice,
        facts={"kind": "numpy-scalar"} if is_scalar else {},
    )


RULE = Rule(
    name="dtype-promotion",
    summary="Half precision is promoted by accident, or float64 is asked for without x64",
    check=check,
    category="correctness",
    on_by_default=False,
)
