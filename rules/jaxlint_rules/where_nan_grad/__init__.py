from collections.abc import Iterator

from jaxlint.analyses.guards import Guards
from jaxlint.analyses.ownership import is_users
from jaxlint.analyses.surroundings import callee_at, quote, syntax_at
from jaxlint.rule import Context, Frame, Hazard, Label, Op, Rule

_CHOOSERS = ("nan_to_num", "select", "where")


def check(context: Context) -> Iterator[Hazard]:
    selects = [op for op in context.graph.ops if _is_backward_where(context, op)]
    if not selects:
        return
    guards = Guards(context.graph)
    reported: set[Frame] = set()
    for select in selects:
        at = select.frames[0]
        leak = guards.leak(select) if at not in reported else None
        cause = leak.frames[0] if leak and leak.frames else None
        if cause and cause not in reported and context.graph.is_live(select):
            reported |= {at, cause}
            culprit = quote(syntax_at(context.sources, cause), "a function")
            message = f"this where guards {culprit} only on its output, so the gradient is NaN"
            yield Hazard(
                message,
                at=at,
                witness=select,
                labels=(Label(cause, "it or its derivative is not finite where it is not chosen"),),
                note="the branch that is not chosen gets a zero gradient, and 0 * inf is NaN",
                help="guard the input too: `safe = jnp.where(test, x, 1.0)`, then use `safe` there",
                at_any_size=message,
            )


def _is_backward_where(context: Context, op: Op) -> bool:
    if op.primitive != "select_n" or not op.backward or not is_users(op):
        return False
    keywords = getattr(syntax_at(context.sources, op.frames[0]), "keywords", ())
    is_masked = any(keyword.arg == "where" for keyword in keywords)
    return is_masked or callee_at(context.sources, op.frames[0]) in _CHOOSERS


RULE = Rule(
    name="where-nan-grad",
    summary="A where guards a function only on its output, so the gradient is NaN",
    check=check,
    category="correctness",
)
