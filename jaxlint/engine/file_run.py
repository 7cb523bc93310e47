"""Check one file's dry run, and account for how it ended."""

from __future__ import annotations

import ast

from jaxlint.engine import status
from jaxlint.engine.checking import Checker
from jaxlint.engine.dry_runs import DryRun
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.merging import FileRun
from jaxlint.findings import FileResult
from jaxlint.shared.record import Record, Stop
from jaxlint.source import entry_points
from jaxlint.source.sources import Sources

FALLBACK = "{}, so scripts were not run, and only declared and annotated targets were traced"
NO_COLUMNS = (
    "{} does not say which expression of a line is running, as Python 3.11 and later do. Rules "
    "that need to know, such as those on `where` and on broadcasts, find nothing with it"
)


def checked(run: DryRun, sources: Sources) -> FileRun:
    plan, job, outcome, record = run.plan, run.job, run.outcome, run.outcome.record
    if run.unconfined:
        reason = "project code cannot be confined here"
        result = FileResult(plan.source.display_path, "source-only", reason)
        return FileRun(result, errors=(f"{run.unconfined}, or --no-exec",))
    if record is None:
        return unrecorded(Stop(outcome.failure or "", kind=outcome.failure_kind), plan, sources)

    checker, notices = Checker(sources, plan.settings, job.path), []
    rerun, unchecked = None if run.unsupported_jax else run.rerun, checker.result.unchecked
    if _is_only_imported(plan):
        checker.apply_rules(record, rerun)
        unchecked += filter(None, [checker.result.guessed])
    else:
        checker.check_run(record, rerun, outcome.other_ways)
        if job.as_script and not (run.unsupported_jax or record.events.equations or unchecked):
            _report_doing_nothing(checker, record, plan, sources)
    checker.report_failures()
    at_guessed_shapes = Checker(sources, plan.settings)
    if outcome.guessed and outcome.guessed.entries:
        at_guessed_shapes.apply_rules(outcome.guessed)
    if run.unsupported_jax:
        notices.append(FALLBACK.format(run.unsupported_jax))
        stop = Stop("the dry run does not work with this JAX", kind="unsupported-jax")
        if plan.is_library:
            unchecked.append(stop)
        else:
            checker.report_stop(stop)
    if _lacks_columns(record):
        notices.append(NO_COLUMNS.format(run.python))
    result = status.result_of_run(plan, sources, outcome, unchecked)
    return FileRun(
        result,
        (checker.result, at_guessed_shapes.result),
        frozenset(status.files_reached(record, *outcome.other_ways) - {job.path}),
        result.status != "traced" and status.lacks_packages(record),
        tuple(notices),
    )


def unrecorded(stop: Stop, plan: FilePlan, sources: Sources) -> FileRun:
    """For a run that left no record, or one that could not be read."""
    checker = Checker(sources, plan.settings, str(plan.source.path))
    if not _is_only_imported(plan):
        checker.report_failures(stop)
    return FileRun(status.result_without_record(plan, stop), (checker.result,))


def _report_doing_nothing(
    checker: Checker, record: Record, plan: FilePlan, sources: Sources
) -> None:
    from jaxlint.analyses.unchecked import work_never_begun  # Most scripts do something.

    path, has_ended = str(plan.source.path), any(entry.stop for entry in record.entries)
    if not has_ended and (work := work_never_begun(sources, plan.settings.root, path)):
        cause = "with these arguments the script runs no JAX operation"
        checker.report_stop(Stop(cause, work, "early-exit"))


def _is_only_imported(plan: FilePlan) -> bool:
    """Whether nobody runs the file, so that a stop cuts no real run short."""
    job, source = plan.job, plan.source
    if not (job and plan.is_library) or job.declared:
        return False
    # A script may keep every result, as in `history = train(data)`.
    own = {definition.name for definition in entry_points.functions_defined(source)}
    calls = (call for call in source.nodes(ast.Call) if not source.definitions_around(call.lineno))
    bare = (s.value for s in source.tree.body if isinstance(s, ast.Expr))
    is_run = any(getattr(call.func, "id", None) in own for call in calls) or any(
        not isinstance(value, ast.Constant) for value in bare
    )
    return not (job.as_script and is_run)


def _lacks_columns(record: Record) -> bool:
    frames = [frame for site in record.sites for frame in site.frames[:1]]
    return bool(frames) and not any(frame.end_column for frame in frames)
