import ast
import itertools
from collections.abc import Iterator

from jaxlint.analyses.call_paths import describe_count
from jaxlint.analyses.ownership import is_users
from jaxlint.analyses.places import is_compared_for_speed
from jaxlint.analyses.recompilation import Recompiled, recompiled_calls
from jaxlint.analyses.repetition import runs_of
from jaxlint.analyses.runs import may_be_compiled, moment_of
from jaxlint.analyses.surroundings import iterable_of, loops_around
from jaxlint.record import Record
from jaxlint.rule import Context, Frame, Hazard, Label, Rule, SourceContext, Threshold
from jaxlint.source import flow
from jaxlint.source.callables import Expression
from jaxlint.source.file import Function

# With more, compiling is spread over enough work to be the price of a sweep or of a size bucket.
MOST_CALLS_PER_COMPILATION = 4
MOST_BUCKETS = 12
# An optimiser's own small loops compile quickly, so a short eager run of it loses little.
FEWEST_IN_AN_OPTIMISER = 100
HELP = {
    "fresh": "jit the function once, outside the loop, and pass what changes as arguments",
    "static": "pass it as a traced array, not as a static argument",
    "shape": "pad to one shape, or to a few, and mask the padding",
    "weak type": "give the first value a dtype, as in `jnp.asarray(0.0, jnp.float32)`",
}


def check(context: Context) -> Iterator[Hazard]:
    record = context.graph.record
    for found in recompiled_calls(record):
        cause = found.typical.cause
        # A loop is cut at its first repeat, which says little after so many novelties.
        keeps_changing = found.seen > MOST_BUCKETS and 3 * found.seen >= 2 * found.calls_seen
        is_frequent = keeps_changing or found.calls <= MOST_CALLS_PER_COMPILATION * found.expected
        is_wasteful = found.expected >= context.thresholds["compilations"] and (
            is_frequent or (found.is_continuous and cause != "shape")
        )
        site = record.sites[found.typical.site]
        is_jit = record.events.equations[found.typical.event].primitive == "jit"
        if (
            (is_wasteful or cause == "weak type")
            and is_users(site)
            and (
                is_jit or "optax" not in site.libraries or found.expected >= FEWEST_IN_AN_OPTIMISER
            )
            and (found.is_continuous or not _is_sweep_of_sizes(context, site.frames))
            and not is_compared_for_speed(context.sources, site.frames)
            and (is_jit or not may_be_compiled(record, found.typical.entry))
        ):
            yield _hazard(record, found)


def _is_sweep_of_sizes(context: Context, stack: tuple[Frame, ...]) -> bool:
    """Whether a loop around it goes through sizes that are written out, each double the last."""
    for loop in (loop for frame in stack for loop in loops_around(context.sources, frame)):
        sizes = [getattr(item, "value", None) for item in getattr(iterable_of(loop), "elts", ())]
        if sizes[1:] and all(type(a) is int and b == 2 * a for a, b in itertools.pairwise(sizes)):
            return True
    return False


def _hazard(record: Record, found: Recompiled) -> Hazard:
    typical = found.typical
    event, call = record.events.equations[typical.event], record.sites[typical.site].frames[0]
    name = record.bodies[event.bodies[-1]].name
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
    is_exact = not found.is_open_ended and not (
        found.was_cut and typical.cause in ("static", "shape")
    )
    times = f"{found.expected:,}" if is_exact else f"at least {found.seen:,}"
    jitted = record.sites[typical.jitted_at].frames[:1] if typical.jitted_at is not None else ()
    place, labels = call, [Label(at, "jitted here") for at in jitted if at.line != call.line]
    if typical.cause == "fresh" and labels:
        place, labels = jitted[0], [Label(call, "called here")]
    return Hazard(
        f"{subject} is compiled {times} times: {reason}",
        at=place,
        witness=moment_of(record, typical),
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
