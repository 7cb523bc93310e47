"""Say for each file how much of it was checked, why not the rest, and what would get further."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from jaxlint.engine import remedies
from jaxlint.engine.file_plan import FilePlan
from jaxlint.findings import FileResult, Status, StopKind
from jaxlint.shared.limits import PastLimit
from jaxlint.shared.record import Differentiation, Entry, Frame, Outcome, Record, Stop
from jaxlint.shared.stop_kinds import KINDS
from jaxlint.source import entry_points
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


def result_of_run(
    plan: FilePlan, sources: Sources, outcome: Outcome, unchecked: Sequence[Stop]
) -> FileResult:
    """`unchecked` are the stops that left JAX work untraced."""
    source, record, guessed = plan.source, outcome.record, outcome.guessed
    assert record is not None
    entries = [_with_blame(record, n, sources, unchecked) for n in range(len(record.entries))]
    gaps = [gap for entry in entries if (gap := _gap(entry, source, sources))]
    stops = [entry.stop for entry in entries if entry.stop]
    for other in (stop for stop in unchecked if stop not in stops):
        place = f"code was left at {_place(other.at, source, sources)}: " if other.at else ""
        gaps.append(place + other.cause)
    gaps += [f"cell {cell} does not parse" for _, cell in source.syntax_errors()]
    stop = next(iter([*stops, *unchecked]), None)
    suggestion = (
        remedies.for_stop(stop, plan, sources, guessed) if stop else remedies.sizes_to_set(record)
    )
    status: Status = "partial" if gaps else "traced"
    if not _did_real_work(plan, record):
        tried = {entry.label for entry in guessed.entries} if guessed else set()
        status = "partial" if tried else "source-only"
        if not gaps:
            reason = _why_nothing_ran(plan, record)
            gaps = [f"{reason}, so shapes had to be guessed" if tried else reason]
            suggestion = remedies.target_to_declare(plan, guessed)
    programs = {body for event in record.events.equations for body in event.bodies[-1:]}
    return FileResult(
        source.display_path,
        status,
        "; ".join(gaps) or None,
        programs=len(programs),
        gradients=_gradients(record, *outcome.other_ways),
        stopped_at=sources.locate(stop.at) if stop and stop.at else None,
        suggestion=suggestion,
        stop=_kind_of(stop) if stop else None,
        launch=record.launch,
    )


def result_without_record(plan: FilePlan, stop: Stop) -> FileResult:
    path, suggestion = plan.source.display_path, remedies.for_stop(stop, plan)
    return FileResult(path, "error", stop.cause, suggestion=suggestion, stop=_kind_of(stop))


def result_without_run(plan: FilePlan, why_not_run: str | None) -> FileResult:
    source, problem = plan.source, plan.source.problem
    path = source.display_path
    if isinstance(problem, SyntaxError):
        return FileResult(path, "error", f"it does not parse: {problem.msg}")
    if isinstance(problem, PastLimit):
        return result_without_record(plan, refusal(problem))
    if problem:
        return FileResult(path, "error", f"it cannot be read: {problem.strerror}")
    if not plan.uses_jax:
        return FileResult(path, "skipped", "it does not use JAX")
    if why_not_run:
        return FileResult(path, "source-only", why_not_run)
    if source.is_test:
        return FileResult(path, "source-only", "tests are linted by `pytest --jaxlint`")
    if not entry_points.functions_defined(source):
        return FileResult(path, "skipped", "it runs no JAX operation and defines no function")
    reason = "nothing calls its functions"
    return FileResult(path, "source-only", reason, suggestion=remedies.target_to_declare(plan))


def refusal(limit: PastLimit) -> Stop:
    return Stop(f"it was refused because {limit}", kind="too-large")


def files_reached(*records: Record) -> set[str]:
    """The files with a function that took part in a JAX operation."""
    frames = (frame for record in records for site in record.sites for frame in site.frames)
    return {frame.path for frame in frames if frame.function != "<module>"}


def lacks_packages(record: Record) -> bool:
    stops = (entry.stop for entry in record.entries if entry.stop)
    return bool(record.missing_packages) or any(stop.kind == "missing-package" for stop in stops)


def credit_other_runs(result: FileResult, plan: FilePlan, reached: Collection[str]) -> FileResult:
    """A library is traced when a script gets to its functions."""
    if str(plan.source.path) not in reached or result.status in ("traced", "error"):
        return result
    is_only_called = (plan.is_library or not plan.uses_jax) and not (plan.job and plan.job.declared)
    return FileResult(result.path, "traced") if is_only_called else result


def _did_real_work(plan: FilePlan, record: Record) -> bool:
    only_set_up = entry_points.only_defines(plan.source) and len(record.entries) < 2
    if only_set_up and str(plan.source.path) not in files_reached(record):
        return False
    return bool(record.events.equations) or _gradients(record) > 0


def _with_blame(
    record: Record, position: int, sources: Sources, unchecked: Sequence[Stop]
) -> Entry:
    """An entry, with what the source adds to the account of its stop."""
    entry = record.entries[position]
    if entry.stop is None:
        return entry
    from jaxlint.analyses.blame import stop_of  # Most runs have no stop.

    same = (s for s in unchecked if (s.stack, s.event) == (entry.stop.stack, entry.stop.event))
    return replace(entry, stop=next(same, None) or stop_of(record, position, sources))


def _kind_of(stop: Stop) -> StopKind:
    return StopKind(stop.kind, KINDS[stop.kind].blame)


def _gap(entry: Entry, source: SourceFile, sources: Sources) -> str | None:
    subject = entry.label if entry.evidence == "observed" else f"`{entry.label}`"
    if entry.stop:
        place = f" at {_place(entry.stop.at, source, sources)}" if entry.stop.at else ""
        return f"{subject} stopped{place}: {entry.stop.cause}"
    if entry.unknown_sizes:
        names = ", ".join(entry.unknown_sizes)
        return f"{subject} was traced at guessed sizes: set {names} in [tool.jaxlint.sizes]"
    return None


def _why_nothing_ran(plan: FilePlan, record: Record) -> str:
    if entry_points.only_defines(plan.source):
        return "nothing calls its functions"
    if record.missing_packages:
        names = ", ".join(record.missing_packages)
        return f"it ran no JAX operation, perhaps because these are not installed: {names}"
    return "it runs no JAX operation"


def _gradients(*records: Record) -> int:
    """Distinct by place: the passes of one Hessian, or the iterations of a loop, count once."""
    return len(
        {
            record.sites[call.site].frames[:1]
            for record in records
            for call in record.calls
            if isinstance(call, Differentiation) and call.api != "jvp"
        }
    )


def _place(frame: Frame, source: SourceFile, sources: Sources) -> str:
    location = sources.locate(frame)
    if frame.path != str(source.path):
        return f"{location.path}:{location.line}"
    line = f"line {location.line}"
    return f"cell {location.cell}, {line}" if location.cell else line
