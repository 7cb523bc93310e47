"""Test a rule, and its fix, on examples that carry their expectations in comments.

    # finding                  the rule reports this line
    # finding: 512MiB          with these bytes
    # finding: "some words"    with a message that holds these words
    # finding[other-rule]      another rule does
    # finding if CONDITION     only where the test says that the condition holds
    # exempt: "some words"     the rule yields an `Exemption` here, with these words in its reason

A finding that no comment expects fails too. `NAME.py.fixed` is the text of `NAME.py` after a fix.
"""

from __future__ import annotations

import difflib
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from jaxlint import registry
from jaxlint.engine.options import Options
from jaxlint.engine.run import Run
from jaxlint.engine.run_plan import RunPlan
from jaxlint.findings import Exempted, Finding, Report
from jaxlint.fixes.session import Session
from jaxlint.runner.workers import Workers
from jaxlint.shared.units import parse_bytes
from jaxlint.source.sources import Sources

_MARKER = re.compile(
    r"""[ \t]*\#\ (?P<kind>finding|exempt)
    (?:\[(?P<rule>[\w-]+)\])?
    (?:\ if\ (?P<condition>\w+))?
    (?::\ (?:"(?P<words>[^"]*)"|(?P<size>[^\#\n]*?)))?
    (?=[ \t]*(?:\#|$))""",
    re.VERBOSE | re.MULTILINE,
)


def check_examples(rule: str, folder: str | Path, *, unsafe_fixes: bool = True) -> None:
    """Raise `AssertionError` unless each example is reported, and fixed, as it says.

    Those in the subfolder `no_exec` are linted as by `--no-exec`.
    """
    traced, untraced = examples_in(folder), examples_in(Path(folder, "no_exec"))
    _require(bool(traced or untraced), f"{folder} holds no example")
    for examples in (Examples(traced, [rule]), Examples(untraced, [rule], execute=False)):
        for path in examples.paths:
            examples.check_findings(rule, path)
    for fixed in sorted(Path(folder).glob("*.fixed")):
        check_fix(rule, fixed.with_suffix(""), unsafe_fixes=unsafe_fixes)


def examples_in(folder: str | Path) -> list[Path]:
    return sorted(path for pattern in ("*.py", "*.ipynb") for path in Path(folder).glob(pattern))


@dataclass(frozen=True)
class Examples:
    """Files that are linted in one run, with the rules in `select`, and checked one by one."""

    paths: Sequence[Path]
    select: Sequence[str]
    execute: bool = True
    conditions: Mapping[str, bool] = field(default_factory=dict)

    @cached_property
    def _report(self) -> Report:
        with Workers() as workers:
            run_plan = RunPlan(self.paths, _options(self.select, self.execute), find_callers=False)
            return Run(run_plan, workers).report()

    def check_findings(self, rule: str, path: Path) -> None:
        report, expected = self._report, list(expectations(rule, path, self.conditions))
        problems = report.errors + report.notices
        found = [f for f in report.findings if Path(f.path).resolve() == path.resolve()]
        exempted = [e for e in report.exempted if Path(e.location.path).resolve() == path.resolve()]
        for expectation in expected:
            if match := next(filter(expectation.is_met_by, found), None):
                found.remove(match)
            elif not any(map(expectation.is_met_by, exempted)):
                problems.append(f"missing: {expectation.text}")
        problems += [
            f"unexpected: {f.location}: {f.rule}: {f.message} (bytes: {f.bytes})" for f in found
        ]
        result = next((f for f in report.files if Path(f.path).resolve() == path.resolve()), None)
        if result is None:
            problems.append("it is excluded by the project's settings")
        elif result.status != ("traced" if self.execute else "source-only"):
            # A finding such as `shape-error` is an exception, which ends the run.
            stops = {registry.UNCHECKED, result.stop.kind} if result.stop else set()
            if stops.isdisjoint(expectation.rule for expectation in expected):
                problems.append(f"its status is {result.status}: {result.reason}")
        _require(not problems, "\n".join([f"{path}:", *problems]))


@dataclass(frozen=True)
class Expectation:
    rule: str
    cell: int | None
    line: int
    bytes: int | None
    words: str
    text: str
    is_exemption: bool

    def is_met_by(self, found: Finding | Exempted) -> bool:
        place = found.location.cell, found.location.line
        if found.rule != self.rule or place != (self.cell, self.line):
            return False
        if isinstance(found, Exempted):
            return self.is_exemption and self.words in found.reason
        is_alike = self.bytes in (None, found.bytes) and self.words in found.message
        return is_alike and not self.is_exemption


def expectations(rule: str, path: Path, conditions: Mapping[str, bool]) -> Iterator[Expectation]:
    source = Sources()[path.resolve()]
    for cell in [c.number for c in source.notebook.cells] if source.notebook else [None]:
        for line, code in enumerate(source.lines_as_written(cell), start=1):
            for marker in _MARKER.finditer(code):
                if not marker["condition"] or conditions[marker["condition"]]:
                    size = parse_bytes(marker["size"]) if marker["size"] else None
                    text = f"cell {cell}, line {line}" if cell else f"line {line}"
                    text += f": {code.strip()}"
                    words, is_exemption = marker["words"] or "", marker["kind"] == "exempt"
                    yield Expectation(
                        marker["rule"] or rule, cell, line, size, words, text, is_exemption
                    )


def check_fix(rule: str, path: Path, *, unsafe_fixes: bool = True) -> None:
    """Compare what `--fix` would write with `NAME.py.fixed`, markers aside. Nothing is written."""
    with Workers() as workers:
        options = _options([rule], execute=True)
        session = Session(
            options, workers, write=False, unsafe=unsafe_fixes, on_fixed=lambda _: None
        )
        _, after = session.run([path])
    fixed = session.contents.get(path.resolve(), path.read_bytes())
    expected, found = (
        _MARKER.sub("", "\n".join(content.decode().splitlines())).splitlines()
        for content in (Path(f"{path}.fixed").read_bytes(), fixed)
    )
    diff = difflib.unified_diff(expected, found, f"{path}.fixed", "after the fix", lineterm="")
    left = filter(None, map(session.why_left, after.findings))
    objections = (objection for why in left for objection in why.objections)
    _require(expected == found and not after.errors, "\n".join([*diff, *objections, *after.errors]))


def _options(select: Iterable[str], execute: bool) -> Options:
    return Options(
        list(select), python=sys.executable, execute=execute, use_baseline=False, use_cache=False
    )


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)
