"""Run scripts with their real data, and put the shapes that they were given in the shapes file."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from jaxlint.engine.dry_runs import DryRun, dry_runs
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.options import Options, Progress
from jaxlint.engine.run_plan import RunPlan
from jaxlint.errors import JaxlintError
from jaxlint.files import write_atomically
from jaxlint.shared import shapes_file
from jaxlint.shared.record import Job
from jaxlint.shared.stop_kinds import KINDS

if TYPE_CHECKING:
    from jaxlint.runner.workers import Workers

# Real data is slower to load than a lint may be.
LEAST_SECONDS = 600.0


class Recorded(NamedTuple):
    path: str
    # None were saved if this is 0.
    calls: int
    problem: str | None = None


def record(
    paths: Sequence[str],
    options: Options,
    may_download: bool,
    workers: Workers,
    progress: Progress | None,
) -> Iterator[Recorded]:
    run_plan = RunPlan(paths, options, find_callers=False)
    scripts = [plan for plan in run_plan.plans if plan.job and plan.job.as_script]
    if not scripts:
        raise JaxlintError(f"no script in {', '.join(paths)} parses and uses JAX")
    for root in {plan.settings.root for plan in scripts}:
        _read(root)  # So that a damaged file is named before the long part.

    def job_for(_plan: FilePlan, job: Job, _python: str) -> Job | None:
        seconds = max(job.time_limit, LEAST_SECONDS)
        job = replace(job, records=True, may_download=may_download, time_limit=seconds, untraced=())
        return job if job.as_script else None

    for run in dry_runs(run_plan, workers, job_for, progress=progress):
        yield _save(run, run_plan)


def _save(run: DryRun, run_plan: RunPlan) -> Recorded:
    path, root, record = run.plan.source.display_path, run.plan.settings.root, run.outcome.record
    stop = record.entries[0].stop if record and record.entries else None
    problem = run.unconfined or run.unsupported_jax or run.outcome.failure
    if stop:
        place = f" at {run_plan.sources.locate(stop.at).without_column}" if stop.at else ""
        problem = f"it stopped{place}: {stop.cause}"
        if "use the network" in stop.cause:
            problem += "; pass --allow-network to let it download"
    if not (record and run.outcome.recordings):
        return Recorded(path, 0, problem or "it left no recording")
    new = functools.reduce(shapes_file.merged, map(json.loads, run.outcome.recordings))
    scripts, key = _read(root), shapes_file.key_of(run.job.path, str(root))
    old = scripts.get(key, {"packages": [], "calls": {}})
    if lacking := sorted(set(old["packages"]).intersection(record.missing_packages)):
        return Recorded(
            path, 0, f"it was recorded with {', '.join(lacking)}, which is missing here"
        )
    lacks_input = stop and KINDS[stop.kind].blame != "code"
    is_short = stop or any(each.kind == "missing-data" for each in record.passed_over)
    is_less = len(new["calls"]) < len(old["calls"]) or _empties(new) > _empties(old)
    if not new["calls"] or (old["calls"] and (lacks_input or (is_short and is_less))):
        kept = "its data are not here, so its old entries are kept" if old["calls"] else None
        return Recorded(path, 0, problem or kept)
    try:
        write_atomically(root / shapes_file.NAME, shapes_file.render(scripts | {key: new}))
    except OSError as error:
        raise JaxlintError(f"cannot write {shapes_file.NAME}: {error.strerror}") from error
    return Recorded(path, len(new["calls"]), problem and f"{problem}, so the rest is not recorded")


def _empties(entries: shapes_file.Entries) -> int:
    """A loader may make these of a folder that is not there."""
    return len(re.findall(r'\[0[],]|"length": 0', json.dumps(entries)))


def _read(root: Path) -> dict[str, shapes_file.Entries]:
    try:
        return shapes_file.read(str(root))
    except shapes_file.BadRecording as error:
        raise JaxlintError(f"{error}; mend it, or delete it and record again") from error
