import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from jaxlint.analyses.memory import trials
from jaxlint.analyses.memory.scan_trials import scan_advice, scan_candidates, try_scans
from jaxlint.analyses.ownership import is_inside_jax_function, is_users
from jaxlint.analyses.residuals import StackedResiduals, is_checkpointed_layers, stacked_residuals
from jaxlint.phrases import first_and_more
from jaxlint.record import CheckpointedScan
from jaxlint.rule import Context, Frame, Hazard, Label, MiB, Rule, Threshold, format_bytes

MOST_LABELS = 3
NOTHING_HELPS = "make the carry or each step's input smaller: no checkpoint that was tried helps"


def check(context: Context) -> Iterator[Hazard]:
    limit, layers = context.thresholds["bytes"], context.thresholds["layers"]
    large = [
        residuals
        for residuals in stacked_residuals(context.graph)
        if residuals.nbytes >= limit
        and is_users(residuals.scan)
        and not is_inside_jax_function(residuals.scan)
        and not (residuals.length <= layers and is_checkpointed_layers(context.graph, residuals))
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
            help=_advice(context, residuals, own_trials, winner),
            facts=_facts(residuals, winner) if winner else {},
        )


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
        saved.setdefault(maker.frames[0], []).append(what)
    steps = f"saved at each of {residuals.length:,} steps"
    labels = [Label(at, f"{first_and_more(arrays)}, {steps}") for at, arrays in saved.items()]
    return tuple(labels[:MOST_LABELS])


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
