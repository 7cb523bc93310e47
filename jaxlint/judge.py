"""Apply the rules to a record or to sources, and keep the hazards that can be trusted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from jaxlint import registry
from jaxlint.analyses.call_paths import CallPaths
from jaxlint.analyses.certainty import Moment, entry_of, guess_behind
from jaxlint.config import Settings
from jaxlint.findings import Finding, Related
from jaxlint.graph import Graph, Op
from jaxlint.limits import MOST_EQUATIONS, PastLimit
from jaxlint.record import Entry, Evidence, Record
from jaxlint.review import Candidate, Verdict
from jaxlint.rule import Context, Hazard, Incomplete, Rule, SourceContext
from jaxlint.source.callables import Resolver
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources

if TYPE_CHECKING:
    from jaxlint.record import Rerun


class Judge:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources

    def of_record(self, record: Record, settings: Settings, rerun: Rerun | None = None) -> Verdict:
        _check_equations(record)
        graph = Graph(record)
        verdict = Verdict(lines_traced=_lines_traced(graph))

        def check(rule: Rule, limits: dict[str, int]) -> Iterable[Hazard]:
            return rule.check(Context(graph, self.sources, limits, rerun))

        found = [
            (rule, hazard, hazard.witness, entry_of(record, hazard.witness))
            for rule, hazard in _run_rules(registry.rule_names(), settings, verdict, check)
            if hazard.witness is not None
        ]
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
                self._add(verdict, rule, hazard, entry.evidence, origin, settings)
        verdict.withheld_after = next((g for key, g in guessed.items() if key not in trusted), None)
        return verdict

    def of_sources(self, files: Sequence[SourceFile], settings: Settings) -> Verdict:
        verdict, paths = Verdict(), CallPaths(Resolver(self.sources, settings.root), files)

        def check(rule: Rule, limits: dict[str, int]) -> Iterable[Hazard]:
            return rule.check_source(SourceContext(paths, limits)) if rule.check_source else ()

        names = filter(registry.may_check_source, registry.rule_names())
        for rule, hazard in _run_rules(names, settings, verdict, check):
            self._add(verdict, rule, hazard, "source", None, settings)
        return verdict

    def _add(
        self,
        verdict: Verdict,
        rule: Rule,
        hazard: Hazard,
        evidence: Evidence,
        origin: str | None,
        settings: Settings,
    ) -> None:
        path, locate = self.sources[hazard.at.path].path, self.sources.locate
        if settings.excludes(path) or settings.ignores(rule.name, path, rule.category):
            return
        is_trial = evidence == "inferred"
        labels = () if is_trial else hazard.labels
        finding = Finding(
            rule.name,
            rule.severity,
            locate(hazard.at),
            message=hazard.at_any_size if is_trial and hazard.at_any_size else hazard.message,
            bytes=None if is_trial else hazard.bytes,
            evidence=evidence,
            origin=origin,
            related=tuple(Related(locate(label.at), label.message) for label in labels),
            note=None if is_trial else hazard.note,
            help=hazard.help,
            facts=hazard.facts,
        )
        is_weak = is_trial or (evidence == "source" and not rule.source_is_certain)
        verdict.candidates.append(Candidate(finding, hazard.at, rule.supersedes, is_weak))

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
        if not stack:
            return None
        return f"from the call at {self.sources.locate(stack[0]).without_column}"


def _check_equations(record: Record) -> None:
    """Counted before the graph is built, which has nodes for each call of each jaxpr."""
    sizes: list[int] = []
    for body in record.bodies:  # Each comes after those that it calls.
        sizes.append(sum(1 + sum(sizes[inner] for inner in e.bodies) for e in body.equations))
    programs = {(event.bodies, event.calls) for event in record.events.equations}
    count = len(record.events.equations) + sum(sizes[b] for bodies, _ in programs for b in bodies)
    if count > MOST_EQUATIONS:
        raise PastLimit(f"its trace has {count:,} equations, and the limit is {MOST_EQUATIONS:,}")


def _lines_traced(graph: Graph) -> dict[str, set[int]]:
    is_real = [entry_of(graph.record, event).evidence != "inferred" for event in graph.events]
    ops = [op for op in graph.ops if is_real[op.event]]
    sites = {call.site for op in ops for call in op.calls}
    lines: dict[str, set[int]] = {}
    for frames in {op.frames for op in ops} | {graph.site(site).frames for site in sites}:
        for frame in frames:
            lines.setdefault(frame.path, set()).add(frame.line)
    return lines


def _run_rules(
    names: Iterable[str],
    settings: Settings,
    verdict: Verdict,
    check: Callable[[Rule, dict[str, int]], Iterable[Hazard]],
) -> Iterator[tuple[Rule, Hazard]]:
    for rule in map(registry.load_rule, filter(settings.runs, names)):
        try:
            for hazard in check(rule, settings.thresholds_of(rule.name)):
                yield rule, hazard
        except Incomplete as gap:
            verdict.failed_rules.append(f"{rule.name} was not checked in full: {gap}")
        except Exception as error:
            verdict.failed_rules.append(f"the rule {rule.name} failed ({error!r})")
