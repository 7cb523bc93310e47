import ast
import dataclasses
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Frame, Hazard, Label, Moment, Rule, SourceContext
from jaxlint.rule.record import BlockedFunction
from jaxlint.rule.syntax import Expression, SourceFile, children

from .timers import Timers

HELP = "call `jax.block_until_ready` on the result before the clock stops"


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph = context.graph
    blocked = [b for b in graph.record.observed(BlockedFunction) if graph.stack(b.site)]
    for function in blocked:
        yield _blocked_function(graph.stack(function.site)[0], graph.moment(function))
    for found in Timers(graph, context.sources).early_stops():
        timer, pending = found.timer, found.pending
        if any(b.name == pending.params.get("name") for b in blocked):
            continue
        if found.exemption:
            yield Exemption(timer.stop, found.exemption)
            continue
        lines = range((timer.start or timer.stop).line, timer.stop.line)
        if causes := [h for h in _uncalled(context.sources[timer.stop.path]) if h.at.line in lines]:
            yield dataclasses.replace(causes[0], witness=timer.witness)
            continue
        work = pending.frames[0] if pending.frames else None
        labels = [Label(timer.start, "it starts here")] if timer.start else []
        labels += [Label(work, "this is only dispatched")] if work else []
        yield Hazard(
            "the clock stops before the result is ready, so it measures dispatch",
            at=timer.stop,
            witness=timer.witness,
            labels=tuple(label for label in labels if label.at.line != timer.stop.line),
            help=HELP,
            facts={"form": "clock", "work": _span(work, timer.stop)},
        )


def _span(work: Frame | None, stop: Frame) -> list[int] | None:
    """Where the work is, if it is in the clock's file."""
    if work is None or work.path != stop.path:
        return None
    return [work.line, work.column, work.end_line, work.end_column]


def _blocked_function(at: Frame, witness: Moment | None = None, is_method: bool = False) -> Hazard:
    return Hazard(
        "`block_until_ready` is given a function, and so waits for nothing",
        at=at,
        witness=witness,
        help="give it the result: `jax.block_until_ready(f(x))`",
        facts={"form": "method" if is_method else "function"},
    )


def _uncalled(source: SourceFile) -> Iterator[Hazard]:
    if "block_until_ready" in source.text and not source.notebook:
        for statement in source.nodes(ast.Expr):
            if getattr(statement.value, "attr", None) == "block_until_ready":
                yield Hazard(
                    "`block_until_ready` is not called, and so waits for nothing",
                    at=source.frame_of(statement.value),
                    help="add the parentheses",
                    facts={"form": "uncalled"},
                )


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for source in (s for s in context.paths.files if "block_until_ready" in s.text):
        yield from _uncalled(source)
        for call in source.calls_of("block_until_ready"):
            is_jaxs = source.qualified_name(call.func) == "jax.block_until_ready"
            for subject in call.args[:1] if is_jaxs else children(call.func):
                callee = context.paths.resolver.resolve(Expression(source, subject))
                node = callee.definition.node if callee and callee.definition else None
                is_function = callee and "unknown" not in callee.kinds and not callee.is_instance
                if is_function and isinstance(node, ast.FunctionDef | ast.Lambda):
                    yield _blocked_function(source.frame_of(call), is_method=not is_jaxs)


RULE = Rule(
    name="unsynced-timing",
    summary="A clock is stopped before the result that it times is ready",
    check=check,
    check_source=check_source,
    category="correctness",
    source_is_certain=True,
)
