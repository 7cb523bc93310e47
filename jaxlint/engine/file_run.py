"""What is kept of one file's dry run, once the rules have seen its record."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from jaxlint import status
from jaxlint.findings import FileResult
from jaxlint.plan import FilePlan
from jaxlint.review import Verdict
from jaxlint.runner import obstacles

if TYPE_CHECKING:
    from jaxlint.judge import Judge
    from jaxlint.record import Outcome, Record
    from jaxlint.runner.workers import Workers

FALLBACK = "{}, so scripts were not run, and only declared and annotated targets were traced"
NO_COLUMNS = (
    "{} does not say which expression of a line is running, as Python 3.11 and later do. Rules "
    "that need to know, such as those on `where` and on broadcasts, find nothing with it"
)


@dataclass(frozen=True)
class FileRun:
    result: FileResult
    verdicts: tuple[Verdict, ...] = ()
    # The other files whose functions it reached.
    reached: frozenset[str] = frozenset()
    lacks_packages: bool = False
    notices: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()


def judged(
    outcome: Outcome, plan: FilePlan, judge: Judge, workers: Workers, python: str
) -> FileRun:
    path, job, record = plan.source.display_path, plan.job, outcome.record
    assert job is not None
    if outcome.unconfined:
        result = FileResult(path, "source-only", "project code cannot be confined here")
        return FileRun(
            result, errors=(obstacles.unconfined(outcome.unconfined) + ", or --no-exec",)
        )
    if record is None:
        return FileRun(FileResult(path, "error", outcome.failure))

    failure = workers.self_test_failures.get(python)
    rerun = None if failure else partial(workers.rerun, python, job)
    verdict = judge.of_record(record, plan.settings, rerun)
    verdicts, gaps, notices = [verdict], list(verdict.failed_rules), []
    if outcome.trials and outcome.trials.entries:
        verdicts.append(judge.of_record(outcome.trials, plan.settings))
    if failure:
        gaps.append("the dry run does not work with this JAX")
        notices.append(FALLBACK.format(obstacles.failed_self_test(failure)))
    if _lacks_columns(record):
        notices.append(NO_COLUMNS.format(python))
    records = (record, outcome.trials)
    result = status.result_of_run(plan, judge.sources, records, verdict.withheld_after, gaps)
    return FileRun(
        result,
        tuple(verdicts),
        frozenset(status.files_reached(record) - {job.path}),
        result.status != "traced" and status.lacks_packages(record),
        tuple(notices),
    )


def _lacks_columns(record: Record) -> bool:
    frames = [frame for site in record.sites for frame in site.frames[:1]]
    return bool(frames) and not any(frame.end_column for frame in frames)
