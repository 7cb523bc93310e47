"""The baseline: findings that a project has accepted for now, so that only new ones fail."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxlint import registry
from jaxlint.config import Settings
from jaxlint.coverage import Coverage
from jaxlint.errors import JaxlintError
from jaxlint.files import display_path, write_atomically
from jaxlint.findings import Finding, Report
from jaxlint.inputs import Inputs
from jaxlint.plan import FilePlan
from jaxlint.source.anchors import normalised

VERSION = 1
USUAL_NAME = "jaxlint-baseline.json"
_DAMAGED = "{} is not a baseline: {}. Mend it, or delete it and pass --write-baseline"


class _Entry(NamedTuple):
    # Relative to the baseline's folder.
    path: str
    rule: str
    scope: str
    code: str


def apply(
    report: Report, plans: Sequence[FilePlan], projects: Sequence[Settings], inputs: Inputs
) -> None:
    """Take the known findings out of the report."""
    everyone = {*projects, *(plan.settings for plan in plans)}
    for settings in everyone:
        if settings.baseline and not inputs.exists(settings.baseline):
            path = display_path(settings.baseline)
            raise JaxlintError(f"there is no baseline at {path}; make it with --write-baseline")
    known = {file: _read(file, inputs) for file in set(map(_file_of, everyone))}
    new = []
    for finding, file in _with_baselines(report.findings, plans):
        entry = _entry(finding, file)
        if file in known and known[file][entry] > 0:
            known[file][entry] -= 1
        else:
            new.append(finding)
    report.baselined, report.findings = len(report.findings) - len(new), new


def write(
    report: Report,
    plans: Sequence[FilePlan],
    projects: Sequence[Settings],
    inputs: Inputs,
    coverage: Coverage,
) -> None:
    """Record the report's findings. An entry goes only if this run shows that it is mended."""
    if report.errors:
        report.errors.append("the baseline was not written, because the run was incomplete")
        return
    found: defaultdict[Path, Counter[_Entry]] = defaultdict(Counter)
    for finding, file in _with_baselines(report.findings, plans):
        found[file][_entry(finding, file)] += 1
    complete = {result.path for result in report.files if result.status in ("traced", "skipped")}
    # Other scripts than this run's may reach a library, unless its whole project was linted.
    checked = {
        plan.source.path: plan.settings
        for plan in plans
        if plan.source.display_path in complete
        and (not plan.is_library or plan.settings in projects)
    }
    for file in sorted({*found, *map(_file_of, (*projects, *(plan.settings for plan in plans)))}):
        earlier = _read(file, inputs)
        kept = Counter(
            {e: n for e, n in earlier.items() if not _was_checked(e, file, checked, coverage)}
        )
        entries = kept | found[file]
        rows = [{**entry._asdict(), "count": count} for entry, count in sorted(entries.items())]
        text = json.dumps({"version": VERSION, "findings": rows}, indent=2) + "\n"
        try:
            write_atomically(file, text.encode())
        except OSError as error:
            raise JaxlintError(f"cannot write {display_path(file)}: {error.strerror}") from error
        report.written.append(display_path(file))
    report.baselined, report.findings = len(report.findings), []


def _was_checked(
    entry: _Entry, file: Path, checked: dict[Path, Settings], coverage: Coverage
) -> bool:
    path = (file.parent / entry.path).resolve()
    if path not in checked:
        return not path.exists()
    was_looked_for = entry.rule in registry.rule_names() and checked[path].runs(entry.rule)
    is_syntax = entry.rule == registry.SYNTAX_ERROR
    return is_syntax or (was_looked_for and coverage.has_scope(str(path), entry.scope))


def _file_of(settings: Settings) -> Path:
    return settings.baseline or settings.root / USUAL_NAME


def _with_baselines(
    findings: Iterable[Finding], plans: Sequence[FilePlan]
) -> Iterable[tuple[Finding, Path]]:
    files = {plan.source.display_path: _file_of(plan.settings) for plan in plans}
    for finding in findings:
        if finding.path not in files:  # A script that was asked for reached it.
            path = os.path.abspath(finding.path)
            nearest = max(plans, key=lambda p: len(os.path.commonpath([p.source.path, path])))
            files[finding.path] = _file_of(nearest.settings)
        yield finding, files[finding.path]


def _entry(finding: Finding, file: Path) -> _Entry:
    path = os.path.relpath(finding.path, file.parent.resolve()).replace(os.sep, "/")
    return _Entry(path, finding.rule, finding.anchor.scope, finding.anchor.code)


def _read(file: Path, inputs: Inputs) -> Counter[_Entry]:
    entries = Counter[_Entry]()
    if not inputs.exists(file):
        return entries
    try:
        document = json.loads(inputs.read(file))
        if document["version"] != VERSION:
            raise ValueError(f"its version is {document['version']!r}, and this jaxlint reads 1")
        for row in document["findings"]:
            fields, count = [row[name] for name in _Entry._fields], row.get("count", 1)
            if type(count) is not int or not all(isinstance(field, str) for field in fields):
                raise ValueError(f"{row!r} is not an entry")
            # Versions of Python spell some expressions differently.
            entries[_Entry(*fields)._replace(code=normalised(row["code"]))] += count
    except KeyError as error:
        raise JaxlintError(_DAMAGED.format(display_path(file), f"it lacks {error}")) from error
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise JaxlintError(_DAMAGED.format(display_path(file), error)) from error
    return entries
