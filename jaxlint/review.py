"""Turn the hazards that rules see into findings: trusted, wanted, and each reported once."""

from __future__ import annotations

import typing
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from jaxlint import registry
from jaxlint.analyses.call_paths import CallPaths
from jaxlint.analyses.certainty import Moment, entry_of, guess_behind
from jaxlint.config import Settings
from jaxlint.findings import Finding, Location, Related, Report
from jaxlint.graph import Graph, Op
from jaxlint.record import Entry, Evidence, Frame, Guess, Record
from jaxlint.rule import Context, Hazard, Rule, SourceContext
from jaxlint.source.callables import Resolver
from jaxlint.source.directives import Directives, read_directives
from jaxlint.source.file import SourceFile, Sources

_BEST_EVIDENCE_FIRST: tuple[Evidence, ...] = typing.get_args(Evidence)
_WEAK_EVIDENCE = ("inferred", "source")


@dataclass
class Gaps:
    """What the review of one record could not cover."""

    withheld_after: Guess | None = None
    failed_rules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    finding: Finding
    at: Frame
    is_suppressed: bool


class Review:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._candidates: list[_Candidate] = []
        self._directives: dict[str, Directives] = {}
        self._lines_traced: defaultdict[str, set[int]] = defaultdict(set)
        self._cited: dict[tuple[str, int | None], Sequence[str]] = {}

    def add_record(
        self, record: Record, settings: Settings, only_in: Collection[str] | None = None
    ) -> Gaps:
        """`only_in` limits the findings to some files."""
        gaps, graph = Gaps(), Graph(record)
        self._note_lines_traced(graph)
        found = []
        for rule, hazard in _run_rules(
            settings, gaps, lambda rule, limits: rule.check(Context(graph, self._sources, limits))
        ):
            assert hazard.witness is not None
            if only_in is None or hazard.at.path in only_in:
                found.append((rule, hazard, hazard.witness, entry_of(record, hazard.witness)))
        # A function tried at several shapes has a hazard only if all of them show it.
        trials = Counter(entry.label for entry in record.entries)
        showings = Counter(
            key[:3] for key in {(r.name, h.at, e.label, e.start) for r, h, _, e in found}
        )
        trusted, guessed = set(), {}
        for rule, hazard, witness, entry in found:
            is_constant = showings[rule.name, hazard.at, entry.label] == trials[entry.label]
            if guess := guess_behind(record, witness):
                guessed[rule.name, hazard.at] = guess
            elif entry.evidence != "inferred" or (hazard.at_any_size and is_constant):
                trusted.add((rule.name, hazard.at))
                origin = self._origin(hazard, witness, entry, graph)
                self._add(rule, hazard, entry.evidence, origin, settings)
        gaps.withheld_after = next((g for key, g in guessed.items() if key not in trusted), None)
        return gaps

    def add_sources(
        self, files: Sequence[SourceFile], settings: Settings, only_in: Collection[str]
    ) -> Gaps:
        gaps, paths = Gaps(), CallPaths(Resolver(self._sources, settings.root), files)

        def check(rule: Rule, limits: dict[str, int]) -> Iterable[Hazard]:
            return rule.check_source(SourceContext(paths, limits)) if rule.check_source else ()

        for rule, hazard in _run_rules(settings, gaps, check):
            if hazard.at.path in only_in:
                self._add(rule, hazard, "source", None, settings)
        return gaps

    def add_syntax_errors(self, source: SourceFile, settings: Settings) -> None:
        for error, cell in source.syntax_errors():
            line, column = error.lineno or 1, max(error.offset or 1, 1)
            end = max((line, column + 1), (error.end_lineno or 0, error.end_offset or 0))
            location = Location(source.display_path, line, column, *end, cell)
            self._cited[location.path, cell] = source.lines_as_written(cell)
            finding = Finding(registry.SYNTAX_ERROR, "error", location, error.msg, None, "source")
            self._keep(finding, Frame(str(source.path), line, 0, end[0], 0), settings)

    def fill(self, report: Report) -> None:
        worst: dict[tuple[str, Location], _Candidate] = {}
        for candidate in filter(self._agrees_with_traces, self._candidates):
            key = (candidate.finding.rule, candidate.finding.location)
            worst[key] = max(worst.get(key, candidate), candidate, key=_badness)
        # A suppressed finding still hides the lesser ones that it supersedes.
        covered: defaultdict[tuple[str, str], list[tuple[Location, int]]] = defaultdict(list)
        for finding in (
            c.finding for c in worst.values() if c.finding.rule != registry.SYNTAX_ERROR
        ):
            for lesser in registry.load_rule(finding.rule).supersedes:
                for place in (finding.location, *(r.location for r in finding.related)):
                    covered[lesser, place.path].append((place, finding.bytes or 0))
        wanted = (candidate.finding for candidate in worst.values() if not candidate.is_suppressed)
        kept = (f for f in wanted if not _is_covered(f, covered[f.rule, f.location.path]))
        report.findings = sorted(kept, key=lambda finding: (finding.location.order, finding.rule))
        report.lines = self._cited

    def _note_lines_traced(self, graph: Graph) -> None:
        is_real = [entry_of(graph.record, e).evidence != "inferred" for e in graph.events]
        ops = [op for op in graph.ops if is_real[op.event]]
        sites = {call.site for op in ops for call in op.calls}
        for frames in {op.frames for op in ops} | {graph.site(site).frames for site in sites}:
            for frame in frames:
                self._lines_traced[frame.path].add(frame.line)

    def _agrees_with_traces(self, candidate: _Candidate) -> bool:
        """Where real shapes were traced, the trace has the last word."""
        finding, at = candidate.finding, candidate.at
        if finding.evidence not in _WEAK_EVIDENCE or finding.rule == registry.SYNTAX_ERROR:
            return True
        lines = self._sources[at.path].span_of_function_at(at.line)
        return self._lines_traced[at.path].isdisjoint(lines)

    def _add(
        self, rule: Rule, hazard: Hazard, evidence: Evidence, origin: str | None, settings: Settings
    ) -> None:
        is_trial = evidence == "inferred"
        labels = () if is_trial else hazard.labels
        finding = Finding(
            rule.name,
            rule.severity,
            self._locate(hazard.at),
            message=hazard.at_any_size if is_trial and hazard.at_any_size else hazard.message,
            bytes=None if is_trial else hazard.bytes,
            evidence=evidence,
            origin=origin,
            related=tuple(Related(self._locate(label.at), label.message) for label in labels),
            note=None if is_trial else hazard.note,
            help=hazard.help,
            facts=hazard.facts,
        )
        self._keep(finding, hazard.at, settings)

    def _keep(self, finding: Finding, at: Frame, settings: Settings) -> None:
        source = self._sources[at.path]
        if not (settings.excludes(source.path) or settings.ignores(finding.rule, source.path)):
            if at.path not in self._directives:
                self._directives[at.path] = read_directives(source, registry.rule_names())
            is_suppressed = self._directives[at.path].ignores(finding.rule, at.line, at.end_line)
            self._candidates.append(_Candidate(finding, at, is_suppressed))

    def _origin(
        self, hazard: Hazard, witness: Op | Moment, entry: Entry, graph: Graph
    ) -> str | None:
        if entry.evidence == "declared":
            return f"from the target `{entry.label}`"
        if entry.evidence != "observed":
            is_annotated = entry.evidence == "annotated" or entry.unknown_sizes
            return f"from the {'annotations' if is_annotated else 'signature'} of `{entry.label}`"
        stack = (graph.events[witness.event] if isinstance(witness, Op) else witness).frames
        if hazard.at in stack:
            stack = stack[stack.index(hazard.at) + 1 :] or (hazard.at,)
        return (
            f"from the call at {str(self._locate(stack[0])).rpartition(':')[0]}" if stack else None
        )

    def _locate(self, frame: Frame) -> Location:
        source = self._sources[frame.path]
        location = source.locate(frame)
        self._cited[location.path, location.cell] = source.lines_as_written(location.cell)
        return location


def _run_rules(
    settings: Settings, gaps: Gaps, check: Callable[[Rule, dict[str, int]], Iterable[Hazard]]
) -> Iterator[tuple[Rule, Hazard]]:
    for rule in map(registry.load_rule, registry.rule_names()):
        is_selected = (
            rule.on_by_default if settings.select is None else rule.name in settings.select
        )
        if is_selected and rule.name not in settings.ignore:
            defaults = {name: threshold.default for name, threshold in rule.thresholds.items()}
            try:
                hazards = list(check(rule, {**defaults, **settings.thresholds.get(rule.name, {})}))
            except Exception as error:
                gaps.failed_rules.append(f"the rule {rule.name} failed ({error!r})")
            else:
                yield from ((rule, hazard) for hazard in hazards)


def _badness(candidate: _Candidate) -> tuple[int, int, str, str]:
    # The texts only break ties, so that the order in which workers finish does not matter.
    finding = candidate.finding
    rank = _BEST_EVIDENCE_FIRST.index(finding.evidence)
    return finding.bytes or 0, -rank, finding.message, finding.origin or ""


def _is_covered(finding: Finding, places: list[tuple[Location, int]]) -> bool:
    inner = finding.location
    return any(
        outer.cell == inner.cell
        and (outer.line, outer.column) <= (inner.line, inner.column)
        and (inner.end_line, inner.end_column) <= (outer.end_line, outer.end_column)
        and (finding.bytes or 0) <= 2 * size
        for outer, size in places
    )
