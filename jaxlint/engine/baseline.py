"""The baseline: findings that a project has accepted for now, so that only new ones fail."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxlint import registry
from jaxlint.config import Settings
from jaxlint.engine.coverage import Coverage
from jaxlint.engine.known_findings import Entry, KnownFindings
from jaxlint.engine.run_plan import RunPlan
from jaxlint.errors import JaxlintError
from jaxlint.files import display_path, write_atomically
from jaxlint.findings import Finding, Report, in_order
from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.phrases import counted
from jaxlint.source.anchors import normalised

VERSION = 1
USUAL_NAME = "jaxlint-baseline.json"
_DAMAGED = "{} is not a baseline: {}. Mend it, or delete it and pass --write-baseline"
_NO_SIZES = (
    "{} has no size for {}, so growth there is not noticed. Pass --write-baseline to record sizes"
)
# A bound on the work that a mistyped count can cause.
_LARGEST_COUNT = 100_000


def apply(report: Report, run_plan: RunPlan) -> None:
    """Take the known findings out of the report."""
    for settings in run_plan.projects:
        if settings.baseline and not run_plan.dependencies.exists(settings.baseline):
            path = display_path(settings.baseline)
            raise JaxlintError(f"there is no baseline at {path}; make it with --write-baseline")
    known = {
        file: _read(file, run_plan.dependencies) for file in set(map(file_of, run_plan.projects))
    }
    new = []
    for file, findings in _by_baseline(report.findings, run_plan.files).items():
        if unsized := known[file].without_size(findings):
            report.notices.append(_NO_SIZES.format(display_path(file), counted(unsized, "finding")))
        new += known[file].new_among(findings, "in the baseline")
    report.baselined, report.findings = len(report.findings) - len(new), in_order(new)


def write(report: Report, run_plan: RunPlan, coverage: Coverage) -> None:
    """Record the report's findings. An entry goes only if this run shows that it is mended."""
    if report.errors:
        report.errors.append("the baseline was not written, because the run was incomplete")
        return
    found = _by_baseline(report.findings, run_plan.files)
    complete = {result.path for result in report.files if result.status in ("traced", "skipped")}
    # Other scripts than this run's may reach a library, unless its whole project was linted.
    checked = {
        plan.source.path: plan.settings
        for plan in run_plan.plans
        if plan.source.display_path in complete
        and (not plan.is_library or plan.settings in run_plan.named_projects)
    }
    for file in sorted({*found, *map(file_of, run_plan.projects)}):
        known = _read(file, run_plan.dependencies)
        for entry in [e for e in known.sizes if _was_checked(e, file, checked, coverage)]:
            del known.sizes[entry]
        known.include(found[file])
        rows = [_row(entry, sizes) for entry, sizes in sorted(known.sizes.items())]
        text = json.dumps({"version": VERSION, "findings": rows}, indent=2) + "\n"
        try:
            write_atomically(file, text.encode())
        except OSError as error:
            raise JaxlintError(f"cannot write {display_path(file)}: {error.strerror}") from error
        report.written.append(display_path(file))
    report.baselined, report.findings = len(report.findings), []


def _was_checked(
    entry: Entry, file: Path, checked: dict[Path, Settings], coverage: Coverage
) -> bool:
    path = (file.parent / entry.path).resolve()
    if path not in checked:
        return not path.exists()
    was_looked_for = entry.rule in registry.rule_names() and checked[path].runs(entry.rule)
    was_looked_for |= entry.rule == registry.UNCHECKED
    is_syntax = entry.rule == registry.SYNTAX_ERROR
    return is_syntax or (was_looked_for and coverage.has_scope(str(path), entry.scope))


def file_of(settings: Settings) -> Path:
    return settings.baseline or settings.root / USUAL_NAME


def _by_baseline(
    findings: Iterable[Finding], linted: Mapping[Path, Settings]
) -> defaultdict[Path, list[Finding]]:
    files = dict[str, Path]()
    found: defaultdict[Path, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.path not in files:
            path = Path(os.path.abspath(finding.path))
            # If it was not linted, a script that was reached it.
            near = [path] if path in linted else linted
            nearest = max(near, key=lambda file: len(os.path.commonpath([file, path])))
            files[finding.path] = file_of(linted[nearest])
        found[files[finding.path]].append(finding)
    return found


def _row(entry: Entry, sizes: list[int | None]) -> dict[str, Any]:
    measured = sorted((size for size in sizes if size is not None), reverse=True)
    return {**entry._asdict(), "count": len(sizes), **({"bytes": measured} if measured else {})}


def _read(file: Path, dependencies: Dependencies) -> KnownFindings:
    known = KnownFindings(file.parent.resolve())
    if not dependencies.exists(file):
        return known
    try:
        document = json.loads(dependencies.read(file))
        if document["version"] != VERSION:
            raise ValueError(f"its version is {document['version']!r}, and this jaxlint reads 1")
        for row in document["findings"]:
            entry, sizes = _from_row(row)
            known.sizes.setdefault(entry, []).extend(sizes)
    except KeyError as error:
        raise JaxlintError(_DAMAGED.format(display_path(file), f"it lacks {error}")) from error
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise JaxlintError(_DAMAGED.format(display_path(file), error)) from error
    return known


def _from_row(row: Any) -> tuple[Entry, list[int | None]]:
    entry = Entry(*(row[name] for name in Entry._fields))
    count, sizes = row.get("count", 1), row.get("bytes", [])
    if type(count) is not int or not all(isinstance(field, str) for field in entry):
        raise ValueError(f"{row!r} is not an entry")
    if type(sizes) is not list or not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError(f"`bytes` must be a list of whole numbers, in {row!r}")
    count = max(0, min(count, _LARGEST_COUNT))
    # Versions of Python spell some expressions differently.
    return entry._replace(code=normalised(entry.code)), [*sizes, *[None] * count][:count]
