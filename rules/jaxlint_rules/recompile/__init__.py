import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Graph, Hazard, Label, Rule, SourceContext, Threshold
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.syntax import (
    COMPARED_FOR_SPEED,
    Expression,
    Function,
    Loop,
    describe_count,
    flow,
    is_compared_for_speed,
    last_name,
    loops_around,
    runs_of,
    syntax,
    syntax_at,
)

from .recompilation import Recompiled, name_of, recompiled_calls

# With more, compiling is spread over enough work to be the price of a sweep or of a size bucket.
MOST_CALLS_PER_COMPILATION = 4
MOST_BUCKETS = 12
LONGEST_SWEEP = 32
# An optimiser's own small loops compile quickly, so a short eager run of it loses little.
FEWEST_IN_AN_OPTIMISER = 100
HELP = {
    "fresh": "jit the function once, outside the loop, and pass what changes as arrays",
    "static": "pass it as an array, `jnp.asarray(...)`, and not as a static argument",
    "static object": "make it once, outside the loop, and pass the numbers that change as arrays",
    "static size": "keep the size fixed, or to a few values, and mask what is not wanted",
    "shape": "pad to one shape, or to a few, and mask the padding",
    "weak type": "give the first value a dtype, as in `jnp.asarray(0.0, jnp.float32)`",
}


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph = context.graph
    for found in recompiled_calls(graph):
        is_waste = _is_wasteful(found, context.thresholds["compilations"])
        if is_waste and _can_be_helped(graph, found):
            hazard, reason = _hazard(graph, found), _why_meant(context, found)
            yield Exemption(hazard.at, reason) if reason else hazard


def _is_wasteful(found: Recompiled, fewest: int) -> bool:
    cause = found.typical.cause
    # A loop is cut at its first repeat, which says little after so many novelties.
    keeps_changing = found.seen > MOST_BUCKETS and 3 * found.seen >= 2 * found.calls_seen
    is_frequent = keeps_changing or found.calls <= MOST_CALLS_PER_COMPILATION * found.expected
    is_replaced = cause in ("static", "static object") or (cause == "fresh" and not found.goes_back)
    is_needless = found.is_continuous and is_replaced
    return cause == "weak type" or (found.expected >= fewest and (is_frequent or is_needless))


def _can_be_helped(graph: Graph, found: Recompiled) -> bool:
    site = graph.site(found.typical.site)
    if graph.events[found.typical.event].primitive == "jit":
        return is_users(site)
    is_slight = "optax" in site.libraries and found.expected < FEWEST_IN_AN_OPTIMISER
    # The real callers of a target that can be traced may jit it.
    may_be_jitted = any(
        graph.events[i].primitive == "target" for i in graph.events_of(found.typical.entry)
    )
    return is_users(site) and not is_slight and not may_be_jitted


def _why_meant(context: Context, found: Recompiled) -> str | None:
    sources, stack = context.sources, context.graph.stack(found.typical.site)
    may_sweep_a_size = found.typical.cause == "static size" and found.expected <= LONGEST_SWEEP
    loops = ((loop, frame) for frame in stack for loop in loops_around(sources, frame))
    swept = (_passes_its_item(loop, syntax_at(sources, frame)) for loop, frame in loops)
    if may_sweep_a_size and not found.is_continuous and any(swept):
        return "the loop sweeps over a size"
    if found.changes_scale:
        return "the sizes are too far apart to be padded to one"
    return COMPARED_FOR_SPEED if is_compared_for_speed(sources, stack) else None


def _passes_its_item(loop: Loop, call: ast.AST | None) -> bool:
    """As `for k in ks: top(x, k)` does. `for x in xs: top(x, len(x))` works its size out."""
    if isinstance(loop, ast.While) or not isinstance(call, ast.Call):
        return False
    target = loop.target if isinstance(loop, ast.For | ast.AsyncFor) else loop.generators[0].target
    items = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
    uses = [a for a in syntax.arguments(call) if items.intersection(map(last_name, ast.walk(a)))]
    return bool(uses) and all(isinstance(use, ast.Name) for use in uses)


def _hazard(graph: Graph, found: Recompiled) -> Hazard:
    typical = found.typical
    event, call = graph.events[typical.event], graph.stack(typical.site)[0]
    name = name_of(event)
    subject = f"`{name}`" if name[:1].isalpha() else "this function"
    reason, advice = typical.detail, HELP[typical.cause]
    if event.primitive != "jit":
        subject = "this cond" if event.primitive == "cond" else "this loop"
    if typical.cause == "fresh" and event.primitive == "jit":
        reason = "a new function is jitted each time"
    elif typical.cause == "fresh":
        reason = "outside jit, it is traced afresh each time"
        advice = "jit the function that contains it, once"
    # A value that has not repeated so far may yet do so.
    is_exact = not found.is_open_ended and (
        typical.cause in ("fresh", "weak type") or not found.was_cut
    )
    times = f"{found.expected:,}" if is_exact else f"at least {found.seen:,}"
    jitted = graph.stack(typical.jitted_at)[:1]
    place, labels = call, [Label(at, "jitted here") for at in jitted if at.line != call.line]
    if typical.cause == "fresh" and labels:
        place, labels = jitted[0], [Label(call, "called here")]
    return Hazard(
        f"{subject} is compiled {times} times: {reason}",
        at=place,
        witness=graph.moment(typical),
        labels=tuple(labels),
        help=advice,
    )


def check_source(context: SourceContext) -> Iterator[Hazard]:
    resolver = context.paths.resolver
    for source in context.paths.files:
        for jit in source.calls_of("jit"):
            call = source.parents[jit]
            is_called = isinstance(call, ast.Call) and call.func is jit
            if not (is_called and jit.args and source.qualified_name(jit.func) == "jax.jit"):
                continue
            is_fresh = isinstance(jit.args[0], ast.Lambda) or (
                isinstance(jit.args[0], ast.Call)
                and resolver.kind_of(Expression(source, jit.args[0].func)) in ("grad", "plain")
            )
            scopes = (s for s in source.enclosing(call) if isinstance(s, Function))
            scope = next(scopes, source.tree)
            # A function with parameters may itself be jitted.
            if is_fresh and not flow.parameter_names(scope) and isinstance(call, ast.Call):
                runs = runs_of(resolver, Expression(source, scope), call)
                if not runs.is_conditional and runs.times >= context.thresholds["compilations"]:
                    yield Hazard(
                        f"a new function is jitted, and so compiled, {describe_count(runs.times)}",
                        at=source.frame_of(call),
                        help=HELP["fresh"],
                    )


RULE = Rule(
    name="recompile",
    summary="A call is compiled again and again, for a new function, static value or shape",
    check=check,
    check_source=check_source,
    category="speed",
    thresholds={"compilations": Threshold(8, "count")},
)
