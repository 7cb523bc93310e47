import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from jaxlint.rule import (
    Context,
    Frame,
    Graph,
    Hazard,
    Label,
    MiB,
    Rule,
    Threshold,
    Value,
    format_bytes,
)
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.memory import (
    StackedResiduals,
    first_and_more,
    scan_advice,
    scan_candidates,
    stacked_residuals,
    trials,
    try_scans,
)
from jaxlint.rule.record import CheckpointedScan

MOST_LABELS = 3
NOTHING_HELPS = "make the carry or each step's input smaller: no checkpoint that was tried helps"


def check(context: Context) -> Iterator[Hazard]:
    limit, layers = context.thresholds["bytes"], context.thresholds["layers"]
    large = [
        residuals
        for residuals in stacked_residuals(context.graph)
        if residuals.nbytes >= limit
        and is_users(residuals.scan)
        and not residuals.scan.is_inside_jax_function
        and not (residuals.length <= layers and _is_checkpointed_layers(context.graph, residuals))
    ]
    worst = {r.scan.frames[0]: r for r in sorted(large, key=lambda residuals: residuals.nbytes)}
    goals = {residuals: min(limit, residuals.nbytes // 4) for residuals in worst.values()}
    tried = try_scans(context.graph, context.rerun, goals) if context.rerun and goals else {}
    for residuals in large:
        at = residuals.scan.frames[0]
        own_trials = tried.get(at, ()) if residuals.nbytes == worst[at].nbytes else ()
        winner = trials.best(own_trials, goals[worst[at]])
        yield Hazard(
            f"this scan keeps {format_bytes(residuals.nbytes)} for the backward pass",
            at=at,
            witness=residuals.scan,
            bytes=residuals.nbytes,
            labels=_labels(context, residuals),
            note=_invariant_note(context, residuals),
            help=_advice(context, residuals, own_trials, winner),
            facts=_facts(residuals, winner) if winner else {},
        )


def _is_loop_invariant(graph: Graph, residuals: StackedResiduals, stacked: Value) -> bool:
    """Some versions of JAX stack a copy for each step of what others hoist out of the loop."""
    inputs = residuals.scan.scopes[0].inputs
    sources = graph.upstream([residuals.per_step(stacked)], stop_at=set(inputs))
    return sources.isdisjoint(inputs[residuals.scan.params["constants"] :])


def _is_checkpointed_layers(graph: Graph, residuals: StackedResiduals) -> bool:
    """Whether each step has weights of its own and a checkpoint, and keeps only its input."""
    transpose = residuals.transpose
    recomputes = any(op.primitive == "remat2" for op in transpose.nested())
    has_weights = any(map(graph.is_live, transpose.outputs[transpose.params["carry"] :]))
    carry = sum(value.type.nbytes for value in residuals.carry)
    return recomputes and has_weights and residuals.nbytes <= carry * residuals.length


def _labels(context: Context, residuals: StackedResiduals) -> tuple[Label, ...]:
    """The expressions that account for most of the bytes."""
    saved: dict[Frame, list[str]] = {}
    for stacked in sorted(residuals.stacked, key=lambda value: -value.type.nbytes):
        if stacked.type.nbytes * 100 < residuals.nbytes and saved:
            break
        step = residuals.per_step(stacked)
        origin = context.graph.origin(step)
        maker = origin.producer or residuals.scan
        what = f"the carry, {step.type}" if origin in residuals.carry else str(step.type)
        if _is_loop_invariant(context.graph, residuals, stacked):
            maker, what = step.producer or maker, f"{what} that never changes"
        saved.setdefault(maker.frames[0], []).append(what)
    steps = f"saved at each of {residuals.length:,} steps"
    labels = [Label(at, f"{first_and_more(arrays)}, {steps}") for at, arrays in saved.items()]
    return tuple(labels[:MOST_LABELS])


def _invariant_note(context: Context, residuals: StackedResiduals) -> str | None:
    graph = context.graph
    same = sum(v.type.nbytes for v in residuals.stacked if _is_loop_invariant(graph, residuals, v))
    if same * 10 < residuals.nbytes:
        return None
    return (
        f"{format_bytes(same)} of it is the same at every step. Compute that before the loop, "
        "and give a weakly typed array a dtype, or it is converted inside"
    )


def _advice(
    context: Context,
    residuals: StackedResiduals,
    tried: Sequence[trials.Trial],
    winner: trials.Trial | None,
) -> str:
    if winner:
        advice = f"{winner.advice}: that takes it {winner.outcome()}"
        # Nesting is more of a rewrite, and a framework's own scan may not allow it.
        simplest = tried[0]
        if simplest.helped and simplest.after > winner.after:
            advice += f". Or just {simplest.advice}, to leave {format_bytes(simplest.after)}"
        return advice
    if tried:
        return NOTHING_HELPS
    candidates = scan_candidates(context.graph, residuals, context.thresholds["bytes"])
    likeliest = max(candidates, key=lambda change: change.chunk or 0)
    return f"{scan_advice(residuals, likeliest)} (not tried)"


def _facts(residuals: StackedResiduals, winner: trials.Trial) -> dict[str, Any]:
    change = winner.change
    assert isinstance(change, CheckpointedScan)
    return {
        "kind": "nested" if change.chunk else "policy" if change.policy else "body",
        "policy": change.policy,
        "chunk": change.chunk,
        "length": residuals.length,
        "scan": dataclasses.asdict(change.at),
        "framework": trials.framework_among(residuals.scan.libraries),
        **winner.figures(),
    }


RULE = Rule(
    name="scan-residuals",
    summary="A differentiated scan, fori_loop or lax.map stacks large residuals",
    check=check,
    thresholds={"bytes": Threshold(256 * MiB), "layers": Threshold(128, "count")},
)
