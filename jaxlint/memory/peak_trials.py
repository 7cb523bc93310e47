"""Try checkpoints on a whole gradient. Fusion decides what they save, so each is compiled."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from jaxlint.analyses.ownership import is_users
from jaxlint.analyses.residuals import stacked_residuals
from jaxlint.graph import Graph, Op
from jaxlint.memory import trials
from jaxlint.memory.blocks import promising_blocks
from jaxlint.memory.flops import count_flops
from jaxlint.memory.footprints import Footprint, footprints
from jaxlint.memory.scan_trials import scan_advice, scan_candidates
from jaxlint.memory.trials import Trial
from jaxlint.shared.record import Change, Frame, ReplacedCheckpoint, Rerun, Variation
from jaxlint.source.sources import Sources

MOST_BLOCKS = 2
MOST_SCANS = 2

# A change, and how to tell the user to make it.
Candidate = tuple[Change, str]


def try_on_peak(
    graph: Graph,
    sources: Sources,
    rerun: Rerun,
    footprint: Footprint,
    useless_checkpoint: Frame | None = None,
) -> list[Trial] | None:
    """The total of `footprint` under each candidate. None if they could not be measured.

    `useless_checkpoint` is taken away in each trial, and is tried with a policy as well.
    """
    ops = footprint.all_ops()
    gradients = {trials.gradient_stack(graph, op) for op in ops if op.backward} - {None}
    candidates = [*_blocks(graph, sources, ops), *_scans(graph, sources, ops, footprint.peak)]
    changes: list[tuple[Change, ...]] = [(change,) for change, _ in candidates]
    if useless_checkpoint:
        changes = [(ReplacedCheckpoint(useless_checkpoint), *change) for change in changes]
        if not candidates and any(op.primitive == "dot_general" for op in ops):
            policy = ReplacedCheckpoint(useless_checkpoint, trials.MATMUL_POLICY)
            candidates.append((policy, f"give it `policy=jax.checkpoint_policies.{policy.policy}`"))
            changes.append((policy,))
    if not candidates:
        return []
    is_measured = footprint.backend is not None
    runs = changes if is_measured else [*changes, ()]
    records = rerun([Variation(run, measure=True, focus=footprint.stack) for run in runs])
    graphs = [trials.graph_after(graph, record) for record in records]
    before = footprint.total if is_measured else _total(graphs[-1], footprint)
    flops = max(1, count_flops(graph, trials.gradient_ops(graph, gradients)))
    found = []
    for (change, advice), varied in zip(candidates, graphs, strict=False):
        if before and varied and (after := _total(varied, footprint)):
            extra = count_flops(varied, trials.gradient_ops(varied, gradients)) / flops - 1
            found.append(Trial(change, advice, before, after, extra))
    return found or None


def _total(graph: Graph | None, original: Footprint) -> int | None:
    def identity(footprint: Footprint) -> object:
        return footprint.name, footprint.entry.label, footprint.stack

    same = [f for f in (footprints(graph) if graph else ()) if identity(f) == identity(original)]
    return None if any(f.is_estimate for f in same) else max((f.total for f in same), default=None)


def _blocks(graph: Graph, sources: Sources, ops: Sequence[Op]) -> Iterator[Candidate]:
    stacks = {op: trials.gradient_stack(graph, op) for op in ops if op.calls}
    outside = {frame for stack in stacks.values() for frame in stack or ()}
    inside = [op for op, stack in stacks.items() if stack is not None]
    blocks = promising_blocks(sources, inside, outside)[:MOST_BLOCKS]
    has_matmuls = any(op.primitive == "dot_general" for op in inside)
    for block in blocks:
        what = f"each call of `{block.name}`"
        if block.change.is_loop:
            what = f"each iteration of the loop at {sources.locate(block.at).without_column}"
        tries_policy = has_matmuls and block is blocks[0]
        for policy in (None, trials.MATMUL_POLICY) if tries_policy else (None,):
            advice = f"wrap {what} in {trials.checkpoint_spelling(block.libraries, policy)}"
            yield dataclasses.replace(block.change, policy=policy), advice


def _scans(graph: Graph, sources: Sources, ops: Sequence[Op], peak: int) -> Iterator[Candidate]:
    own, least = set(ops), int(peak * trials.LEAST_SAVING)
    large = [r for r in stacked_residuals(graph) if r.scan in own and r.nbytes >= least]
    users = [r for r in large if is_users(r.scan) and not r.scan.is_inside_jax_function]
    by_place = {r.scan.frames[0]: r for r in sorted(users, key=lambda r: r.nbytes)}
    for residuals in sorted(by_place.values(), key=lambda r: -r.nbytes)[:MOST_SCANS]:
        for change in scan_candidates(graph, residuals, least):
            place = sources.locate(change.at).without_column
            yield change, f"for the scan at {place}, {scan_advice(residuals, change)}"
