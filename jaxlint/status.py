"""Say for each file how much of it was checked, why not the rest, and what would get further."""

from __future__ import annotations

import ast
import json
from collections.abc import Collection, Sequence

from jaxlint.findings import FileResult, Status
from jaxlint.limits import PastLimit
from jaxlint.plan import FilePlan
from jaxlint.record import Differentiation, Entry, Frame, Guess, Record, Stop
from jaxlint.source import entry_points, flow
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


def result_of_run(
    plan: FilePlan,
    sources: Sources,
    records: tuple[Record, Record | None],
    withheld_after: Guess | None,
    other_gaps: Sequence[str],
) -> FileResult:
    """`records` are those of the run itself, and of the trials at guessed shapes."""
    source, (record, trials) = plan.source, records
    gaps = [gap for entry in record.entries if (gap := _gap(entry, source, sources))]
    gaps += [f"cell {cell} does not parse" for _, cell in source.syntax_errors()]
    if withheld_after:
        place = _place(withheld_after.at, source, sources)
        gaps.append(f"findings were withheld because they follow from a made-up value at {place}")
    gaps += other_gaps
    stop = next((entry.stop for entry in record.entries if entry.stop), None)
    suggestion = _remedy(stop, plan) if stop else _sizes_to_set(record)
    status: Status = "partial" if gaps else "traced"
    if not _did_real_work(plan, record):
        tried = {entry.label for entry in trials.entries} if trials else set()
        status = "partial" if tried else "source-only"
        if not gaps:
            gaps = [_why_nothing_ran(plan, record) + ", so shapes had to be guessed" * bool(tried)]
            suggestion = _target_to_declare(plan)
    programs = {body for event in record.events.equations for body in event.bodies[-1:]}
    return FileResult(
        source.display_path,
        status,
        "; ".join(gaps) or None,
        programs=len(programs),
        gradients=_gradients(record),
        stopped_at=sources.locate(stop.at) if stop and stop.at else None,
        suggestion=suggestion,
    )


def result_without_run(plan: FilePlan, why_not_run: str | None) -> FileResult:
    source, problem = plan.source, plan.source.problem
    path = source.display_path
    if isinstance(problem, SyntaxError):
        return FileResult(path, "error", f"it does not parse: {problem.msg}")
    if isinstance(problem, PastLimit):
        return refusal(plan, problem)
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
    return FileResult(path, "source-only", reason, suggestion=_target_to_declare(plan))


def refusal(plan: FilePlan, limit: PastLimit) -> FileResult:
    return FileResult(plan.source.display_path, "error", f"it was refused because {limit}")


def files_reached(record: Record) -> set[str]:
    """The files with a function that took part in a JAX operation."""
    frames = (frame for site in record.sites for frame in site.frames)
    return {frame.path for frame in frames if frame.function != "<module>"}


def lacks_packages(record: Record) -> bool:
    stops = (entry.stop for entry in record.entries if entry.stop)
    return bool(record.missing_packages) or any(stop.remedy == "install" for stop in stops)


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


def _gap(entry: Entry, source: SourceFile, sources: Sources) -> str | None:
    subject = entry.label if entry.evidence == "observed" else f"`{entry.label}`"
    if entry.stop:
        place = f" at {_place(entry.stop.at, source, sources)}" if entry.stop.at else ""
        return f"{subject} stopped{place}: {entry.stop.cause}"
    if entry.unknown_sizes:
        names = ", ".join(entry.unknown_sizes)
        return f"{subject} was traced at trial sizes: set {names} in [tool.jaxlint.sizes]"
    return None


def _why_nothing_ran(plan: FilePlan, record: Record) -> str:
    if entry_points.only_defines(plan.source):
        return "nothing calls its functions"
    if record.missing_packages:
        names = ", ".join(record.missing_packages)
        return f"it ran no JAX operation, perhaps because these are not installed: {names}"
    return "it runs no JAX operation"


def _remedy(stop: Stop, plan: FilePlan) -> str | None:
    if stop.remedy == "returns" and stop.subject:
        line = f'"{stop.subject}" = "f32[1000, 8], i32[1000]"  # An example: state what it returns.'
        return f"[tool.jaxlint.returns]\n{line}"
    if stop.remedy == "arguments":
        return f"[tool.jaxlint.scripts]\n{_key(plan)} = {json.dumps(stop.subject)}"
    if stop.remedy == "install":
        return '[tool.jaxlint]\npython = ".venv"  # An environment that has it.'
    return _target_to_declare(plan)


def _sizes_to_set(record: Record) -> str | None:
    names = dict.fromkeys(name for entry in record.entries for name in entry.unknown_sizes)
    lines = [f"{name if name.isidentifier() else json.dumps(name)} = 128" for name in names]
    return "\n".join(["[tool.jaxlint.sizes]", *lines]) if lines else None


def _target_to_declare(plan: FilePlan) -> str | None:
    computing = [name for name, *_ in entry_points.computing_definitions(plan.source)]
    defined = entry_points.functions_defined(plan.source)
    functions = [f for f in defined if isinstance(f, ast.FunctionDef) and f.name in computing]
    if not functions:
        return None
    function = functions[-1]  # The last is the likeliest to call the others.
    optional = flow.defaults(function)
    required = [
        p.arg for p in function.args.args + function.args.kwonlyargs if p.arg not in optional
    ]
    call = f"{function.name}({', '.join(f'{name}=f32[8, 128]' for name in required)})"
    return f'[tool.jaxlint.targets]\n{_key(plan)} = ["{call}"]'


def _key(plan: FilePlan) -> str:
    return json.dumps(
        plan.source.path.relative_to(plan.settings.root).as_posix(), ensure_ascii=False
    )


def _gradients(record: Record) -> int:
    """Distinct by place: the passes of one Hessian, or the turns of a loop, count once."""
    calls = (call for call in record.calls if isinstance(call, Differentiation))
    stacks = (record.sites[call.site].frames for call in calls if call.api != "jvp")
    return len({stack[:1] for stack in stacks})


def _place(frame: Frame, source: SourceFile, sources: Sources) -> str:
    location = sources.locate(frame)
    if frame.path != str(source.path):
        return f"{location.path}:{location.line}"
    return f"cell {location.cell}, " * bool(location.cell) + f"line {location.line}"
