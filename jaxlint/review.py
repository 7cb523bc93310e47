"""Turn the hazards that rules see into findings: trusted, wanted, and each reported once."""

from __future__ import annotations

import typing
from dataclasses import dataclass, field
from pathlib import Path

from jaxlint import registry
from jaxlint.analyses.certainty import entry_of, guess_behind
from jaxlint.config import Settings
from jaxlint.findings import Finding, Location, Related
from jaxlint.graph import Graph
from jaxlint.record import Entry, Evidence, Frame, Guess, Record
from jaxlint.rule import Context, Hazard, Rule
from jaxlint.source.directives import Directives, read_directives
from jaxlint.source.file import SourceFile, Sources

_BEST_EVIDENCE_FIRST: tuple[Evidence, ...] = typing.get_args(Evidence)


@dataclass
class Gaps:
    """What the review of one record could not cover."""

    withheld_after: Guess | None = None
    failed_rules: list[str] = field(default_factory=list)


class Review:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._worst: dict[tuple[str, Location], Finding] = {}
        self._directives: dict[Path, Directives] = {}
        self._unwanted: set[tuple[str, Location]] = set()
        self.files_cited: dict[str, SourceFile] = {}

    def add_record(self, record: Record, settings: Settings) -> Gaps:
        gaps, graph = Gaps(), Graph(record)
        for rule in selected_rules(settings):
            defaults = {name: threshold.default for name, threshold in rule.thresholds.items()}
            thresholds = {**defaults, **settings.thresholds.get(rule.name, {})}
            try:
                hazards = list(rule.check(Context(graph, self._sources, thresholds)))
            except Exception as error:
                gaps.failed_rules.append(f"the rule {rule.name} failed ({error!r})")
                continue
            for hazard in hazards:
                entry = entry_of(record, hazard.witness)
                if guess := guess_behind(record, hazard.witness):
                    if (rule.name, self._locate(hazard.at)) not in self._worst:
                        gaps.withheld_after = gaps.withheld_after or guess
                elif entry.evidence != "inferred" or hazard.at_any_size:
                    finding = self._finding(rule, hazard, entry, graph)
                    self._add(finding, self._sources[hazard.at.path], settings)
        return gaps

    def add_syntax_error(self, source: SourceFile, error: SyntaxError, settings: Settings) -> None:
        line, column = error.lineno or 1, max(error.offset or 1, 1)
        end = max((line, column + 1), (error.end_lineno or 0, error.end_offset or 0))
        location = Location(source.display_path, line, column, *end)
        self.files_cited[source.display_path] = source
        finding = Finding(registry.SYNTAX_ERROR, "error", location, error.msg, None, "source")
        self._add(finding, source, settings)

    def findings(self) -> list[Finding]:
        covered: dict[tuple[str, str], list[tuple[Location, int]]] = {}
        for finding in self._worst.values():
            is_rule = finding.rule != registry.SYNTAX_ERROR
            for lesser in registry.load_rule(finding.rule).supersedes if is_rule else ():
                for place in (finding.location, *(r.location for r in finding.related)):
                    covered.setdefault((lesser, place.path), []).append((place, finding.bytes or 0))
        kept = [
            finding
            for key, finding in self._worst.items()
            if key not in self._unwanted
            and not _is_covered(finding, covered.get((finding.rule, finding.location.path), []))
        ]
        return sorted(kept, key=lambda finding: (finding.location, finding.rule))

    def _add(self, finding: Finding, source: SourceFile, settings: Settings) -> None:
        if source.path not in self._directives:
            self._directives[source.path] = read_directives(source, registry.rule_names())
        place = finding.location
        key = (finding.rule, place)
        if settings.excludes(source.path) or settings.ignores(finding.rule, source.path):
            return
        # Kept until the end, so that it still hides the lesser findings that it supersedes.
        if self._directives[source.path].ignores(finding.rule, place.line, place.end_line):
            self._unwanted.add(key)
        self._worst[key] = max(self._worst.get(key, finding), finding, key=_badness)

    def _finding(self, rule: Rule, hazard: Hazard, entry: Entry, graph: Graph) -> Finding:
        is_trial = entry.evidence == "inferred"
        labels = () if is_trial else hazard.labels
        return Finding(
            rule.name,
            rule.severity,
            self._locate(hazard.at),
            message=hazard.at_any_size if is_trial and hazard.at_any_size else hazard.message,
            bytes=None if is_trial else hazard.bytes,
            evidence=entry.evidence,
            origin=self._origin(hazard, entry, graph),
            related=tuple(Related(self._locate(label.at), label.message) for label in labels),
            note=hazard.note,
            help=hazard.help,
        )

    def _origin(self, hazard: Hazard, entry: Entry, graph: Graph) -> str | None:
        if entry.evidence == "declared":
            return f"from the target `{entry.label}`"
        if entry.evidence != "observed":
            return f"from the annotations of `{entry.label}`"
        stack = graph.events[hazard.witness.event].frames
        if hazard.at in stack:
            stack = stack[stack.index(hazard.at) + 1 :] or (hazard.at,)
        if not stack:
            return None
        return f"from the call at {self._sources[stack[0].path].display_path}:{stack[0].line}"

    def _locate(self, frame: Frame) -> Location:
        source = self._sources[frame.path]
        self.files_cited[source.display_path] = source
        return source.locate(frame)


def selected_rules(settings: Settings) -> list[Rule]:
    rules = [registry.load_rule(name) for name in registry.rule_names()]
    chosen = settings.select
    wanted = (r for r in rules if (r.on_by_default if chosen is None else r.name in chosen))
    return [rule for rule in wanted if rule.name not in settings.ignore]


def _badness(finding: Finding) -> tuple[int, int, str, str]:
    # The texts only break ties, so that the order in which workers finish does not matter.
    rank = _BEST_EVIDENCE_FIRST.index(finding.evidence)
    return finding.bytes or 0, -rank, finding.message, finding.origin or ""


def _is_covered(finding: Finding, places: list[tuple[Location, int]]) -> bool:
    inner = finding.location
    return any(
        (outer.line, outer.column) <= (inner.line, inner.column)
        and (inner.end_line, inner.end_column) <= (outer.end_line, outer.end_column)
        and (finding.bytes or 0) <= 2 * size
        for outer, size in places
    )
