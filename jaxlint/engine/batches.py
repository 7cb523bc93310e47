"""Check the source of a large project a batch of files at a time, on every processor.

Syntax trees take some thirty times the room of their text, so only a batch's are held at once.
"""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from jaxlint.engine.cache import Cache
from jaxlint.engine.run import Run
from jaxlint.engine.run_plan import RunPlan
from jaxlint.findings import Report, in_order
from jaxlint.runner.workers import MOST_WORKERS, processor_count

BYTES_IN_A_BATCH = 1 << 19

# Set before the fork, since it cannot be pickled.
_whole: list[tuple[RunPlan, Cache | None]] = []


def batches_of(run_plan: RunPlan) -> list[list[Path]]:
    """Neighbours stay together, since they tend to import the same files."""
    batches, room = list[list[Path]](), 0
    for file in run_plan.files:
        if room <= 0:
            batches.append([])
            room = BYTES_IN_A_BATCH
        batches[-1].append(file)
        with contextlib.suppress(OSError):
            room -= os.path.getsize(file)
    return batches


def report_in_batches(run_plan: RunPlan, batches: list[list[Path]], cache: Cache | None) -> Report:
    report, findings = Report(), {}
    signatures: set[tuple[str, str]] = set()
    for part in _reports(run_plan, batches, cache):
        # A call from another batch may have led to the same finding.
        findings.update({(finding.rule, finding.location): finding for finding in part.findings})
        report.files += part.files
        report.notices += part.notices
        report.errors += part.errors
        report.exempted += part.exempted
        report.lines.update(part.lines)
        signatures.update(part.dependencies[0] if part.dependencies else ())
    report.findings = in_order(findings.values())
    report.files.sort(key=lambda file: file.path)
    return Run(run_plan, None, cache).finish(report, signatures)


def _reports(run_plan: RunPlan, batches: list[list[Path]], cache: Cache | None) -> Iterator[Report]:
    _whole[:] = [(run_plan, cache)]
    if not (run_plan.options.may_fork and hasattr(os, "fork")):
        yield from map(_report_of, batches)
        return
    width, context = min(MOST_WORKERS, processor_count()), multiprocessing.get_context("fork")
    with ProcessPoolExecutor(width, context, _leave_signals_to_the_parent) as pool:
        yield from pool.map(_report_of, batches)


def _leave_signals_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _report_of(batch: list[Path]) -> Report:
    run_plan, cache = _whole[0]
    gc.collect(1)  # The last batch's trees.
    return Run(run_plan.part(batch), None, cache).report()
