from collections import Counter
from collections.abc import Iterator

from jaxlint.rule import (
    Context,
    Exemption,
    Frame,
    Hazard,
    MiB,
    Needs,
    Rule,
    SourceContext,
    Threshold,
    format_bytes,
    label_where_made,
)
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.syntax import COMPARED_FOR_SPEED, describe_count, is_compared_for_speed

from .eager import eager_differentiations

HELP = "jit the whole step that takes the gradient, or at least `jax.jit(jax.grad(f))`"
NOUNS = {"grad": "gradient", "jacobian": "Jacobian", "linearize": "linearisation"}


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph = context.graph
    runs = [
        (graph.site(run.call.site).frames[0], run)
        for run in eager_differentiations(graph)
        if is_users(graph.site(run.call.site))
    ]
    calls = Counter[Frame]()
    for place, run in runs:
        calls[place] += run.call.count
    open_ended = {place for place, run in runs if run.call.open_ended}

    for place, run in runs:
        size = run.largest.type.nbytes if run.largest else 0
        is_large = size >= context.thresholds["bytes"]
        is_frequent = calls[place] >= context.thresholds["calls"]
        stack = graph.site(run.call.site).frames
        if not (is_large or is_frequent):
            continue
        if not is_large and is_compared_for_speed(context.sources, stack):
            yield Exemption(place, COMPARED_FOR_SPEED)
            continue
        what = f"this {NOUNS.get(run.call.api, run.call.api)} runs outside jit"
        if is_frequent:
            what += f" {'at least ' if place in open_ended else ''}{calls[place]:,} times"
        wraps_jit = any(
            not s.body.defined_by_jax for op in run.ops for s in op.scopes if op.primitive == "jit"
        )
        yield Hazard(
            f"{what} and allocates an intermediate of {format_bytes(size)}" if is_large else what,
            at=place,
            witness=run.ops[0],
            bytes=size or None,
            labels=label_where_made(run.largest, "the largest intermediate") if is_large else (),
            note="a jit inside the gradient does not compile the gradient" if wraps_jit else None,
            help=HELP,
            facts={"calls": calls[place], "open_ended": place in open_ended},
        )


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for gradient in context.paths.eager_gradients():
        if gradient.count >= context.thresholds["calls"]:
            yield Hazard(
                f"this gradient runs outside jit {describe_count(gradient.count)}",
                at=gradient.call.source.frame_of(gradient.call.node),
                help=HELP,
            )


RULE = Rule(
    name="unjitted-grad",
    summary="A gradient runs outside jit, with a large intermediate or many times",
    check=check,
    check_source=check_source,
    thresholds={"bytes": Threshold(256 * MiB), "calls": Threshold(20, "count")},
    needs=lambda thresholds: Needs(eager_gradients=thresholds["calls"]),
)
