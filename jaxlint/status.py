"""Say for each file how much of it was checked, and why not the rest."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from jaxlint.findings import FileResult, Status
from jaxlint.plan import FilePlan
from jaxlint.record import Differentiation, Entry, Frame, Guess, Record
from jaxlint.source import entry_points
from jaxlint.source.file import SourceFile, display_path


def result_of_run(
    plan: FilePlan, record: Record, withheld_after: Guess | None, failed_rules: Sequence[str]
) -> FileResult:
    source = plan.source
    gaps = [gap for entry in record.entries if (gap := _gap(entry, source))]
    if withheld_after:
        gaps.append(
            f"findings were withheld because they follow from a made-up value at "
            f"{_place(withheld_after.at, source)}"
        )
    gaps += failed_rules
    has_targets = len(record.entries) > 1
    only_set_up = entry_points.only_defines(source) and not has_targets
    ran = bool(record.events.equations or record.calls)
    if only_set_up and str(source.path) not in files_reached(record):
        ran = False
    status: Status = "partial" if gaps else "traced"
    if not ran:
        status, gaps = "source-only", gaps or [_why_nothing_ran(source, record)]
    programs = {body for event in record.events.equations for body in event.bodies[-1:]}
    reason = "; ".join(gaps) or None
    return FileResult(source.display_path, status, reason, len(programs), _gradients(record))


def result_without_run(plan: FilePlan, why_not_run: str | None) -> FileResult:
    source, problem = plan.source, plan.source.problem
    if isinstance(problem, SyntaxError):
        return FileResult(source.display_path, "error", f"it does not parse: {problem.msg}")
    if problem:
        return FileResult(source.display_path, "error", f"it cannot be read: {problem.strerror}")
    if not plan.uses_jax:
        return FileResult(source.display_path, "skipped", "it does not use JAX")
    if entry_points.is_test(source):
        why_not_run = why_not_run or "tests are not run"
    return FileResult(source.display_path, "source-only", why_not_run or _nothing_calls(source))


def files_reached(record: Record) -> set[str]:
    """The files with a function that took part in a JAX operation."""
    frames = (frame for site in record.sites for frame in site.frames)
    return {frame.path for frame in frames if frame.function != "<module>"}


def credit_other_runs(result: FileResult, plan: FilePlan, reached: Collection[str]) -> FileResult:
    """A library is traced when a script gets to its functions."""
    is_library = plan.job is None or entry_points.only_defines(plan.source)
    is_unchecked = result.status in ("source-only", "skipped")
    if is_library and is_unchecked and str(plan.source.path) in reached:
        return FileResult(result.path, "traced")
    return result


def _gap(entry: Entry, source: SourceFile) -> str | None:
    subject = entry.label if entry.evidence == "observed" else f"`{entry.label}`"
    if entry.stop:
        place = f" at {_place(entry.stop.at, source)}" if entry.stop.at else ""
        return f"{subject} stopped{place}: {entry.stop.cause}"
    if entry.unknown_sizes:
        names = ", ".join(entry.unknown_sizes)
        return f"{subject} was traced at trial sizes: set {names} in [tool.jaxlint.sizes]"
    return None


def _why_nothing_ran(source: SourceFile, record: Record) -> str:
    if record.missing_packages:
        names = ", ".join(record.missing_packages)
        return f"it ran no JAX operation, perhaps because these are not installed: {names}"
    return _nothing_calls(source)


def _nothing_calls(source: SourceFile) -> str:
    if not entry_points.functions_defined(source):
        return "it runs no JAX operation"
    return "nothing calls its functions: add a comment such as `# jaxlint: trace f(f32[8, 128])`"


def _gradients(record: Record) -> int:
    """Distinct by place: the passes of one Hessian, or the turns of a loop, count once."""
    calls = (call for call in record.calls if isinstance(call, Differentiation))
    stacks = (record.sites[call.site].frames for call in calls if call.api != "jvp")
    return len({stack[:1] for stack in stacks})


def _place(frame: Frame, source: SourceFile) -> str:
    if frame.path == str(source.path):
        return f"line {frame.line}"
    return f"{display_path(frame.path)}:{frame.line}"
