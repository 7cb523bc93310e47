import dataclasses
import math
from collections.abc import Iterator

from jaxlint.rule import (
    Context,
    Exemption,
    Graph,
    Hazard,
    MiB,
    Op,
    Rule,
    Threshold,
    format_bytes,
    label_where_made,
)
from jaxlint.rule.memory import footprints, trials, try_on_peak
from jaxlint.rule.record import CheckpointedBlock

from .loops import UnrolledLoop, residuals_of, unrolled_loops

FEWEST_ITERATIONS = 4


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph = context.graph
    programs = (e for e in graph.events if e.scopes and not e.calls and _is_program(graph, e))
    found = [(loop, program) for program in programs if (loop := _largest_loop(context, program))]
    worst = {pair[0].at: pair for pair in sorted(found, key=lambda pair: pair[0].nbytes)}
    for loop, program in worst.values():
        limit = context.thresholds["layer-bytes" if loop.is_of_layers else "bytes"]
        if loop.nbytes < limit * _ways_split(graph, program):
            reason = f"it keeps less than the {format_bytes(limit)} that a loop like it may"
            yield Exemption(loop.at, reason)
        elif (winner := _best_trial(context, program)) and winner.before >= max(
            limit, 2 * winner.after
        ):
            yield _hazard(loop, program, winner)
        else:
            yield Exemption(loop.at, "no checkpoint was shown to halve a peak over the threshold")


def _is_program(graph: Graph, event: Op) -> bool:
    return event.primitive == "target" or graph.calls_users_jit(event)


def _largest_loop(context: Context, program: Op) -> UnrolledLoop | None:
    least = min(context.thresholds.values())
    residuals = residuals_of(context.graph, program, least)
    total = sum(value.type.nbytes for value in residuals)
    loops = unrolled_loops(context, program, residuals) if total >= least else []
    large = (loop for loop in loops if loop.nbytes >= max(least, total // 2))
    repeated = [loop for loop in large if loop.iterations >= FEWEST_ITERATIONS]
    return max(repeated, key=lambda loop: loop.nbytes, default=None)


def _ways_split(graph: Graph, program: Op) -> int:
    """At most. Under `shard_map`, the jaxpr's shapes are already those on one device."""
    if any(op.primitive == "shard_map" and op.gradient is None for op in program.nested()):
        return 1
    return max((math.prod(mesh.axis_sizes) for mesh in graph.record.meshes), default=1)


def _best_trial(context: Context, program: Op) -> trials.Trial | None:
    graph = context.graph
    footprint = next((f for f in footprints(graph) if f.ops == [program] and not f.guess), None)
    if footprint is None or context.rerun is None:
        return None
    tried = try_on_peak(graph, context.sources, context.rerun, footprint) or ()
    return trials.best([trial for trial in tried if isinstance(trial.change, CheckpointedBlock)])


def _hazard(loop: UnrolledLoop, program: Op, winner: trials.Trial) -> Hazard:
    saved = winner.before - winner.after
    largest = max(loop.residuals, key=lambda value: value.type.nbytes)
    return Hazard(
        f"this loop keeps {format_bytes(saved)} for the backward pass that could be recomputed",
        at=loop.at,
        witness=program,
        bytes=saved,
        labels=label_where_made(largest, "kept from each iteration"),
        help=f"{winner.advice}: that takes the peak {winner.outcome()}",
        facts={"block": dataclasses.asdict(winner.change), **winner.figures()},
    )


RULE = Rule(
    name="loop-residuals",
    summary="A Python loop of like blocks keeps gigabytes that a checkpoint would save",
    check=check,
    # JAX takes three quarters of an 80 GiB card.
    thresholds={"bytes": Threshold(4096 * MiB), "layer-bytes": Threshold(60 * 1024 * MiB)},
)
