"""Try checkpoints on scans. Stacked residuals are real bytes, so nothing is compiled."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from jaxlint.analyses.residuals import StackedResiduals, carry_bytes_needed
from jaxlint.graph import Graph
from jaxlint.memory import trials
from jaxlint.memory.flops import count_flops
from jaxlint.memory.trials import Trial
from jaxlint.shared.record import CheckpointedScan, Frame, Rerun, Variation


def try_scans(
    graph: Graph, rerun: Rerun, goals: Mapping[StackedResiduals, int]
) -> dict[Frame, list[Trial]]:
    """The trials of each scan, by its place. Scans that are not nested share their runs."""
    scans = {residuals.scan.frames[0]: residuals for residuals in goals}
    by_depth: defaultdict[int, list[list[CheckpointedScan]]] = defaultdict(list)
    for residuals, goal in goals.items():
        depth = sum(frame in scans for frame in residuals.scan.frames)
        by_depth[depth].append(list(scan_candidates(graph, residuals, goal)))
    runs = [
        tuple(filter(None, changes))
        for candidates in by_depth.values()
        for changes in itertools.zip_longest(*candidates)
    ]
    found: dict[Frame, list[Trial]] = {at: [] for at in scans}
    for changes, record in zip(runs, rerun([Variation(run) for run in runs]), strict=True):
        if after := trials.graph_after(graph, record):
            for change in changes:
                found[change.at].append(_measure(graph, after, scans[change.at], change))
    return found


def scan_candidates(
    graph: Graph, residuals: StackedResiduals, goal: int
) -> Iterator[CheckpointedScan]:
    """Simplest first, and without those that the size of the carry rules out."""
    at, length = residuals.scan.frames[0], residuals.length
    carries = carry_bytes_needed(graph, residuals) * length
    chunk = _chunk_length(length)
    may_nest = carries >= goal and length // chunk + chunk < length
    if carries < residuals.nbytes * (1 - trials.LEAST_SAVING) or not may_nest:
        yield CheckpointedScan(at)
        if carries < goal and any(op.primitive == "dot_general" for op in residuals.scan.nested()):
            yield CheckpointedScan(at, trials.MATMUL_POLICY)
    if may_nest:
        yield CheckpointedScan(at, chunk=chunk)


def scan_advice(residuals: StackedResiduals, change: CheckpointedScan) -> str:
    scan = residuals.scan
    if change.chunk:
        segments, left_over = divmod(residuals.length, change.chunk)
        rest = f" and one of {left_over:,}" if left_over else ""
        return (
            f"nest it as {segments:,} checkpointed scans of {change.chunk:,} steps{rest}, "
            "with the body checkpointed too"
        )
    body = scan.scopes[0]
    name = body.body.name
    in_project = name.isidentifier() and any(
        op.frames[0].function == name for op in body.ops if op.has_own_frame
    )
    spelling = trials.checkpoint_spelling(scan.libraries, change.policy)
    return f"wrap {f'`{name}`' if in_project else 'the body'} in {spelling}"


def _measure(
    before: Graph, after: Graph, residuals: StackedResiduals, change: CheckpointedScan
) -> Trial:
    at = change.at
    saved = _bytes_stepped_through(before, at) - _bytes_stepped_through(after, at)
    # One step's residuals are still there while that step is recomputed.
    kept = max(0, residuals.nbytes - saved) + residuals.nbytes // residuals.length
    gradient = [trials.gradient_stack(before, residuals.scan)]
    old_ops, new_ops = (trials.gradient_ops(graph, gradient) for graph in (before, after))
    extra = count_flops(after, (op for op in new_ops if at in op.frames))
    extra -= count_flops(before, (op for op in old_ops if at in op.frames))
    share = extra / max(1, count_flops(before, old_ops))
    return Trial(change, scan_advice(residuals, change), residuals.nbytes, kept, share)


def _bytes_stepped_through(graph: Graph, at: Frame) -> int:
    """What the backward scans at a place read from the forward pass, a slice at each step.

    That is more than the forward scan stacks: a checkpointed body needs its inputs instead.
    """
    most: defaultdict[tuple[int, int], int] = defaultdict(int)
    for op in graph.ops:
        if op.primitive == "scan" and op.backward and not op.recomputed and op.frames[:1] == (at,):
            _, _, stepped = op.loop_parts(op.inputs)
            kept = (v for v in set(stepped) if trials.is_kept_from_forward_pass(graph, v))
            depth = sum(o.primitive == "scan" and o.frames[:1] == (at,) for o in op.enclosing())
            level = (depth, op.params["length"])
            most[level] = max(most[level], sum(value.type.nbytes for value in kept))
    return sum(most.values())


def _chunk_length(length: int) -> int:
    root = max(1, math.isqrt(length))
    divisor = next(n for n in range(root, 0, -1) if length % n == 0)
    return divisor if divisor * 4 > root else root
