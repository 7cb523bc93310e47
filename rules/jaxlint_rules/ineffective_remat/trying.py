"""What to do about each kind, as found by trying it."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Sequence

from jaxlint.rule import Context, Frame, Graph, Op
from jaxlint.rule.memory import count_flops, footprints, trials, try_on_peak
from jaxlint.rule.record import (
    Change,
    CheckpointedBlock,
    NamedResiduals,
    RenamedPolicy,
    ReplacedCheckpoint,
    Rerun,
    Variation,
)

from . import remat
from .remedies import CHECKPOINT_BLOCKS, MOST_NAMES, Remedy, for_missing_names, listed


def for_whole_function(context: Context, checkpoint: Op, made_at: Frame) -> Remedy:
    graph, rerun, facts = context.graph, context.rerun, CHECKPOINT_BLOCKS.facts
    found = footprints(graph) if rerun else ()
    footprint = next((f for f in found if checkpoint in f.all_ops()), None)
    if rerun is None or footprint is None:
        return CHECKPOINT_BLOCKS
    tried = try_on_peak(graph, context.sources, rerun, footprint, made_at)
    if tried is None:
        return CHECKPOINT_BLOCKS
    winner = trials.best(tried)
    if winner is None:
        why = "; no checkpoint that was tried in its place lowers the peak" if tried else ""
        return Remedy(f"remove it{why}", facts)
    if isinstance(winner.change, CheckpointedBlock):
        facts = {**facts, "blocks": [dataclasses.asdict(winner.change)]}
    elif isinstance(winner.change, ReplacedCheckpoint):
        facts = {**facts, "policy": winner.change.policy}
    advice = f"{winner.advice} instead: with the CPU's compiler, the peak goes {winner.outcome()}"
    return Remedy(advice, facts | winner.figures())


def for_names_meant_to_save(context: Context, checkpoint: Op, missing: Sequence[str]) -> Remedy:
    occurring = context.graph.record.checkpoint_names
    untried = for_missing_names(missing, occurring)
    given = {name for named in checkpoint.params["policy"] for name in named.names}
    unused = [name for name in occurring if name not in given]
    names = difflib.get_close_matches(missing[0], occurring, n=1) or unused[:MOST_NAMES]
    if context.rerun is None or not names:
        return untried
    change = RenamedPolicy(missing[0], tuple(names))
    trial = _try_name(context.graph, context.rerun, checkpoint, change)
    if trial is None:
        return untried
    if trial.extra_flops >= 0:
        advice = f"remove it: it may mean {listed(names)}, but saving that would spare no work"
        return Remedy(advice, untried.facts)
    advice = f"use {listed(names)}: what the checkpoints save goes {trial.outcome()}"
    return Remedy(advice, untried.facts | {"names": names} | trial.figures())


def for_wasted_name(context: Context, wasted: remat.WastedName) -> Remedy:
    function, name = wasted.function.function, wasted.name.params["name"]
    advice = f"name the residuals too, inside the forward rule of `{function}`"
    facts = {"kind": "custom-vjp", "function": function, "name": name}
    change = NamedResiduals(function, name)
    trial = context.rerun and _try_name(context.graph, context.rerun, wasted.name, change)
    if trial is None:
        return Remedy(advice, facts)
    if trial.extra_flops >= 0:
        advice = f"remove the name: naming the residuals of `{function}` too would spare no work"
        return Remedy(advice, facts)
    advice += f": what the checkpoints save goes {trial.outcome()}"
    return Remedy(advice, facts | trial.figures())


def _try_name(graph: Graph, rerun: Rerun, witness: Op, change: Change) -> trials.Trial | None:
    """Mending a name spares work. The bytes are what the gradient's checkpoints then save."""
    varied = trials.graph_after(graph, *rerun([Variation((change,))]))
    if varied is None:
        return None
    gradient = [trials.gradient_stack(graph, witness)]
    old, new = trials.gradient_ops(graph, gradient), trials.gradient_ops(varied, gradient)
    extra = count_flops(varied, new) / max(1, count_flops(graph, old)) - 1
    return trials.Trial(change, "", _bytes_saved(graph, old), _bytes_saved(varied, new), extra)


def _bytes_saved(graph: Graph, ops: Sequence[Op]) -> int:
    saved = {}
    for op in ops:
        if op.primitive == "remat2" and op.params["differentiated"] and graph.is_live(op):
            # Inside a scan, each step's values arrive as a slice of a stack.
            for value in map(graph.source, op.inputs):
                if trials.is_kept_from_forward_pass(graph, value):
                    saved[value] = value.type.nbytes
    return sum(saved.values())
