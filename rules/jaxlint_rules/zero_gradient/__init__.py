from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Frame, Graph, Hazard, Label, Op, Rule
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import Differentiation, LoopCut
from jaxlint.rule.syntax import quote, syntax_at

from .paths import ZeroGradient, zero_gradients

PASS_IT_DOWN = "compute the loss from the function's own argument, and pass that to what it calls"
STRAIGHT_THROUGH = (
    "use a smooth function, or a straight-through estimator: "
    "`soft + jax.lax.stop_gradient(hard - soft)`"
)


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph = context.graph
    if not any(call.is_zero for call in graph.calls(Differentiation)):
        return
    for zero in zero_gradients(graph):
        if is_users(zero.marker) and not _may_be_the_dry_runs_doing(graph, zero):
            at = zero.marker.frames[0]
            reason = _why_meant(context, zero)
            yield Exemption(at, reason) if reason else _hazard(context, zero, at)


def _may_be_the_dry_runs_doing(graph: Graph, zero: ZeroGradient) -> bool:
    """A skipped iteration or a stub may have been what read the argument."""
    record, events = graph.record, range(zero.ops[0].event + 1, zero.marker.event + 1)
    if any(cut.event in events for cut in record.observed(LoopCut)):
        return True
    return bool(record.missing_packages) and not (zero.cut or zero.outside_read)


def _why_meant(context: Context, zero: ZeroGradient) -> str | None:
    if zero.updates_its_argument:
        return None
    if context.sources[zero.marker.frames[0].path].is_test:
        return "a test takes this gradient, and trains nothing with it"
    is_of_one_array = len(zero.operands) == 1
    is_nested = len(zero.marker.calls_of(Differentiation)) > 1
    if is_nested or (is_of_one_array and zero.is_of_a_derivative):
        return "it is part of a higher derivative, and does not update its argument"
    # One array may be passed for two coordinates.
    is_a_coordinate = zero.marker.calls_of(Differentiation)[-1].is_of_scalars
    if is_of_one_array and not zero.cut and (is_a_coordinate or not zero.is_bypassed):
        return "it is a partial derivative in one array, which it does not update"
    return None


def _hazard(context: Context, zero: ZeroGradient, at: Frame) -> Hazard:
    labels: tuple[Label, ...] = ()
    if not zero.operands:
        cause = "its argument holds no floating-point array"
        advice = "pass the parameters first, as a pytree: a plain class or a closure hides them"
    elif cut := zero.cut:
        where = quote(syntax_at(context.sources, cut.frames[0]), _name_of(cut))
        cause = f"the loss depends on its argument only through {where}"
        labels = (Label(cut.frames[0], f"{_name_of(cut)} has no derivative"),)
        advice = _remedy(cut)
    else:
        cause, advice = "the loss does not use the argument that is differentiated", PASS_IT_DOWN
        if read := zero.outside_read:
            labels = (Label(read.frames[0], "this reads the arrays from outside the function"),)
    message = f"this gradient is always zero: {cause}"
    return Hazard(
        message,
        at=at,
        witness=zero.marker,
        labels=labels,
        help=advice,
        at_any_size=message if zero.cut else None,
    )


def _name_of(cut: Op) -> str:
    if cut.traits.comparison:
        return "a comparison"
    is_cast = cut.primitive == "convert_element_type"
    return f"a cast to {cut.outputs[0].type.dtype}" if is_cast else f"`{cut.primitive}`"


def _remedy(cut: Op) -> str:
    if cut.primitive == "stop_gradient":
        return "apply `stop_gradient` only to the target, or to the part that is frozen"
    if cut.primitive in ("argmax", "argmin"):
        return "compute the loss from the scores themselves, as a cross-entropy does"
    return STRAIGHT_THROUGH


RULE = Rule(
    name="zero-gradient",
    summary="A whole gradient is zero, because the loss ignores its argument or the path is cut",
    check=check,
    category="correctness",
)
