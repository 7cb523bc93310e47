"""Merge what the rules found in every run into findings: wanted, and each reported once."""

from __future__ import annotations

import dataclasses
import os
import typing
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from jaxlint import registry
from jaxlint.engine.coverage import Coverage
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.suppressions import Suppressions
from jaxlint.findings import Exempted, FileResult, Finding, Location, Report, in_order
from jaxlint.shared.record import Evidence, Frame, Stop
from jaxlint.source.anchors import anchor_of
from jaxlint.source.sources import Sources

_BEST_EVIDENCE_FIRST: tuple[Evidence, ...] = typing.get_args(Evidence)
_WEAK_EVIDENCE = ("inferred", "source")


@dataclass(frozen=True)
class Candidate:
    finding: Finding
    at: Frame
    supersedes: tuple[str, ...] = ()
    # Where real shapes were traced, the trace has the last word.
    yields_to_trace: bool = False
    formerly_at: Frame | None = None


@dataclass
class CheckResult:
    """What the rules found in one run, or in one project's sources."""

    candidates: list[Candidate] = field(default_factory=list)
    exempted: set[Exempted] = field(default_factory=set)
    # By file, the lines that ran at real shapes.
    lines_traced: dict[str, set[int]] = field(default_factory=dict)
    # The made-up size that keeps part of the trace from counting.
    guessed: Stop | None = None
    failed_rules: list[str] = field(default_factory=list)
    # The stops that left JAX work untraced.
    unchecked: list[Stop] = field(default_factory=list)

    def only_certain(self) -> CheckResult:
        """The findings that no later trace can overrule."""
        return CheckResult([c for c in self.candidates if not c.yields_to_trace])

    def only_stops(self) -> CheckResult:
        """The findings that say why JAX work was not traced."""
        rules = {registry.UNCHECKED, *(stop.kind for stop in self.unchecked)}
        return CheckResult([c for c in self.candidates if c.finding.rule in rules])


@dataclass(frozen=True)
class FileRun:
    """What is kept of one file's dry run, once the rules have seen its record."""

    result: FileResult
    checks: tuple[CheckResult, ...] = ()
    # The other files whose functions it reached.
    reached: frozenset[str] = frozenset()
    lacks_packages: bool = False
    notices: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()


class Merger:
    def __init__(self, sources: Sources, only_in: Collection[str] | None = None) -> None:
        """`only_in` names the files that were asked for."""
        self._sources, self._only_in = sources, only_in
        self._candidates: list[Candidate] = []
        self._exempted: set[Exempted] = set()
        self.coverage = Coverage(sources)

    def include(self, result: CheckResult, anywhere: bool = False) -> None:
        """With `anywhere`, findings count even in files that were not asked for."""
        wanted = None if anywhere else self._only_in
        self._candidates += [c for c in result.candidates if wanted is None or c.at.path in wanted]
        self._exempted |= result.exempted
        self.coverage.add(result.lines_traced)

    def fill(self, report: Report, plans: Sequence[FilePlan] = ()) -> None:
        worst: dict[tuple[str, Location], Candidate] = {}
        for candidate in self._agreeing_with_traces():
            key = (candidate.finding.rule, candidate.finding.location)
            worst[key] = max(worst.get(key, candidate), candidate, key=_badness)
        # A suppressed finding still hides the lesser ones that it supersedes.
        covered: defaultdict[tuple[str, str], list[tuple[Location, int | None]]] = defaultdict(list)
        for finding, lesser in ((c.finding, rule) for c in worst.values() for rule in c.supersedes):
            for place in (finding.location, *(r.location for r in finding.related)):
                covered[lesser, place.path].append((place, finding.bytes))
        candidates = [*worst.values(), *(c for plan in plans for c in _syntax_errors(plan))]
        suppressions = Suppressions(self._sources)
        kept = [
            candidate
            for candidate in candidates
            if not suppressions.hide(candidate.finding.rule, candidate.at, candidate.formerly_at)
            and not _is_covered(f := candidate.finding, covered[f.rule, f.location.path])
        ]
        traced = {result.path for result in report.files if result.status == "traced"}
        for plan in (plan for plan in plans if plan.source.display_path in traced):
            kept += [Candidate(*found) for found in suppressions.unused(plan, self.coverage)]
        report.findings = in_order(map(self._anchored, kept))
        report.exempted = sorted(
            (e for e in self._exempted if (e.rule, e.location) not in worst),
            key=lambda e: (e.location.order, e.rule, e.reason),
        )
        for finding in report.findings:
            for place in (finding.location, *(related.location for related in finding.related)):
                source = self._sources[os.path.abspath(place.path)]
                report.lines[place.path, place.cell] = source.lines_as_written(place.cell)

    def _anchored(self, candidate: Candidate) -> Finding:
        at, former, formerly = candidate.at, candidate.formerly_at, None
        if former:
            source = self._sources[former.path]
            formerly = source.display_path, anchor_of(source, former)
        anchor = anchor_of(self._sources[at.path], at)
        return dataclasses.replace(candidate.finding, anchor=anchor, formerly=formerly)

    def _agreeing_with_traces(self) -> Iterator[Candidate]:
        def line_of(candidate: Candidate) -> tuple[str, str, int]:
            return candidate.finding.rule, candidate.at.path, candidate.at.line

        traced = {line_of(c) for c in self._candidates if c.finding.evidence not in _WEAK_EVIDENCE}
        for candidate in self._candidates:
            is_echo = candidate.finding.evidence in _WEAK_EVIDENCE and line_of(candidate) in traced
            at = candidate.at
            is_overruled = candidate.yields_to_trace and self.coverage.has_line(at.path, at.line)
            if not (is_echo or is_overruled):
                yield candidate


def _syntax_errors(plan: FilePlan) -> Iterator[Candidate]:
    source = plan.source
    for error, cell in source.syntax_errors():
        line, column = error.lineno or 1, max(error.offset or 1, 1)
        end = max((line, column + 1), (error.end_lineno or 0, error.end_offset or 0))
        location = Location(source.display_path, line, column, *end, cell)
        finding = Finding(registry.SYNTAX_ERROR, "error", location, error.msg, None, "source")
        if not plan.settings.ignores(finding.rule, source.path):
            yield Candidate(finding, Frame(str(source.path), line, 0, end[0], 0))


def _badness(candidate: Candidate) -> tuple[int, int, str, str]:
    # The texts only break ties, so that the order in which workers finish does not matter.
    finding = candidate.finding
    rank = _BEST_EVIDENCE_FIRST.index(finding.evidence)
    return finding.bytes or 0, -rank, finding.message, repr(finding)


def _is_covered(finding: Finding, places: list[tuple[Location, int | None]]) -> bool:
    inner = finding.location
    return any(
        outer.cell == inner.cell
        and (outer.line, outer.column) <= (inner.line, inner.column)
        and (inner.end_line, inner.end_column) <= (outer.end_line, outer.end_column)
        and (size is None or (finding.bytes or 0) <= 2 * size)
        for outer, size in places
    )
