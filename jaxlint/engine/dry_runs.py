"""Dry-run the files of a plan, each in its project's interpreter."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.options import Progress
from jaxlint.engine.run_plan import RunPlan
from jaxlint.runner import obstacles

if TYPE_CHECKING:
    from jaxlint.runner.workers import Workers
    from jaxlint.shared.record import Job, Outcome, Record, Variation

    # The further runs that rules asked for, by the choices of the run that each repeats.
    Trials = dict[tuple[tuple[str, ...], Variation], Record]


@dataclass(frozen=True)
class DryRun:
    plan: FilePlan
    job: Job
    python: str
    workers: Workers
    outcome: Outcome
    trials: Trials = field(default_factory=dict)
    # False if it comes from the cache.
    is_new: bool = True

    @property
    def unconfined(self) -> str | None:
        """Why no project code was run, if it could not be confined."""
        return self.outcome.unconfined and obstacles.unconfined(self.outcome.unconfined)

    @property
    def unsupported_jax(self) -> str | None:
        """Why only targets were traced, if the hooks do not work with the project's JAX."""
        failure = self.workers.self_test_failures.get(self.python)
        return failure and obstacles.failed_self_test(failure)

    def rerun(self, like: Record, variations: Sequence[Variation]) -> list[Record | None]:
        new = [
            variation for variation in variations if (like.choices, variation) not in self.trials
        ]
        records = self.workers.rerun(self.python, self.job, like, new)
        for variation, record in zip(new, records, strict=True):
            if record:
                self.trials[like.choices, variation] = record
        return [self.trials.get((like.choices, variation)) for variation in variations]


def dry_runs(
    run_plan: RunPlan,
    workers: Workers,
    job_for: Callable[[FilePlan, Job, str], Job | None],
    meanwhile: Callable[[], None] = lambda: None,
    progress: Progress | None = None,
) -> Generator[DryRun, None, None]:
    """Yield each as it ends. `meanwhile` is called while a worker imports JAX.

    `job_for` gets each plan, its job and its interpreter. It gives the job to run, or None.
    """
    planned, progress = run_plan.runs_by_interpreter(), progress or (lambda done, total: None)
    pending = {
        python: [(p, job) for p in plans if p.job and (job := job_for(p, p.job, python))]
        for python, plans in planned.items()
    }
    total = sum(map(len, planned.values()))
    done = total - sum(map(len, pending.values()))
    for python, runs in ((python, runs) for python, runs in pending.items() if runs):
        with contextlib.closing(workers.run(python, [job for _, job in runs])) as outcomes:
            progress(done, total)
            meanwhile()
            for position, outcome in outcomes:
                yield DryRun(*runs[position], python, workers, outcome)
                progress(done := done + 1, total)
