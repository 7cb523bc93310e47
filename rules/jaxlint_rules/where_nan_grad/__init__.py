from collections import defaultdict
from collections.abc import Iterator

from jaxlint.rule import Context, Frame, Hazard, Label, Op, Rule
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import Differentiation
from jaxlint.rule.syntax import callee_at, quote, syntax_at

from .guards import Guards

_CHOOSERS = ("nan_to_num", "select", "where")
_LIMITERS = ("clamp", "clip", "max", "maximum", "min", "minimum")
MOST_LABELS = 3


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    selects = [op for op in graph.ops if _is_backward_where(context, op)]
    limiters = _limiters(context)
    if not (selects or limiters):
        return
    guards = Guards(graph)
    reported: set[Frame] = set()
    # In the order of the forward pass, so that a cause is reported at its first guard.
    for guard in sorted([*selects, *limiters], key=lambda op: -op.order):
        at = guard.frames[0]
        if at in reported or not graph.is_live(guard):
            continue
        if guard in limiters:
            leaks = [leak for op in limiters[guard] for leak in guards.leaks_past_limit(op, guard)]
        else:
            leaks = guards.leaks_past_where(guard)
        causes = list(dict.fromkeys(leak.frames[0] for leak in leaks if leak.frames))
        if causes and reported.isdisjoint(causes):
            reported.add(at)
            pair = "x, 0.5" if guard in limiters or guards.is_for_true_branch(guard) else "0.5, x"
            yield _hazard(context, guard, causes, None if guard in limiters else pair)
        reported.update(causes)


def _hazard(context: Context, guard: Op, causes: list[Frame], branches: str | None) -> Hazard:
    """Without `branches`, the guard is a limit."""
    at, culprit = guard.frames[0], quote(syntax_at(context.sources, causes[0]), "a function")
    kind = "where" if branches else callee_at(context.sources, at)
    message = f"this {kind} guards {culprit} only on its output, so the gradient is NaN"
    advice = "limit what goes in instead, as in `jnp.sqrt(jnp.maximum(x, 1e-12))`"
    if branches:
        advice = f"guard the input too: `safe = jnp.where(test, {branches})`, then use `safe` there"
    label = "it or its derivative is not finite where it is not chosen"
    return Hazard(
        message,
        at=at,
        witness=guard,
        labels=tuple(Label(cause, label) for cause in causes[:MOST_LABELS]),
        note="the branch that is not chosen gets a zero gradient, and 0 * inf is NaN",
        help=advice,
        at_any_size=message,
    )


def _limiters(context: Context) -> dict[Op, list[Op]]:
    """The equations of each `clip`, `maximum` and `minimum`, by the last of its backward pass."""

    def key(op: Op) -> object:
        return op.frames[:1], *op.calls_of(Differentiation)

    forward: defaultdict[object, dict[str, Op]] = defaultdict(dict)
    for op in context.graph.ops:
        is_limit = op.primitive in ("clamp", "max", "min") and op.gradient and is_users(op)
        if is_limit and callee_at(context.sources, op.frames[0]) in _LIMITERS:
            forward[key(op)].setdefault(op.primitive, op)
    backward = (op for op in context.graph.ops if forward and op.backward and not op.scopes)
    last = {key(op): op for op in backward if op.primitive in ("mul", "select_n")}
    return {last[call]: list(ops.values()) for call, ops in forward.items() if call in last}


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
    supersedes=("singular-grad",),
)
