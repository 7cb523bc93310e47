"""Apply the rules to a record or to sources, and keep the hazards that can be trusted."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint import registry
from jaxlint.analyses.call_paths import CallPaths
from jaxlint.analyses.certainty import entry_of, guess_before_new_work, guess_behind
from jaxlint.analyses.surroundings import syntax_at
from jaxlint.config import Settings
from jaxlint.engine.merging import Candidate, CheckResult
from jaxlint.findings import Exempted, Finding, Location, Related
from jaxlint.graph import Graph, Moment, Op
from jaxlint.rule import Context, Exemption, Hazard, Incomplete, Rule, SourceContext
from jaxlint.shared.limits import MOST_EQUATIONS, PastLimit
from jaxlint.shared.privacy import without_quoted_variables, without_variables
from jaxlint.shared.record import Entry, Evidence, Frame, Record, Stop
from jaxlint.shared.stop_kinds import BLAMES, KINDS
from jaxlint.source.callables import Resolver
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources

if TYPE_CHECKING:
    from jaxlint.analyses.unchecked import Unchecked
    from jaxlint.shared.record import Variation

    RerunLike = Callable[[Record, Sequence[Variation]], list[Record | None]]

_Verdicts = Iterable[Hazard | Exemption]
_INCOMPLETE = "{} was not checked in full: {}"
_GUESSED = "later shapes may follow from a value that the dry run made up here"


class Checker:
    """Gathers in `result` what the rules find, and the stops that left JAX work unchecked."""

    def __init__(
        self,
        sources: Sources,
        settings: Settings,
        script: str | None = None,
        start: Frame | None = None,
    ) -> None:
        """What has no place of its own is reported in `script`: at its top, or at `start`."""
        self._sources, self._settings = sources, settings
        self._script, self._start = script, start
        self.result = CheckResult()

    def check_run(
        self, record: Record, rerun: RerunLike | None = None, other_ways: Sequence[Record] = ()
    ) -> None:
        explained = self.apply_rules(record, rerun)
        meant = {(seen.rule, seen.location) for seen in self.result.exempted}
        for run in other_ways:
            # One that was steered into a stop may end before it shows that a hazard is meant.
            is_cut_short = any(entry.stop for entry in run.entries)
            explained |= self.apply_rules(run, rerun, meant if is_cut_short else ())
        for stop, work in stops_that_count(record, self._sources, self._settings, other_ways):
            if (stop.kind, stop.at) in explained:
                self.result.unchecked.append(stop)
            else:
                self.report_stop(stop, work)
        # A stop that follows from the guess is the same gap.
        guessed = self.result.guessed
        if guessed and all(stop.kind != guessed.kind for stop in self.result.unchecked):
            self.report_stop(guessed)

    def report_stop(self, stop: Stop, work: Frame | None = None) -> None:
        """At the innermost place that is not excluded. `work` is some of what was not traced."""
        sources, excludes = self._sources, self._settings.excludes
        places = filter(None, (stop.at, *stop.stack, self._top_of_script()))
        self._report(
            stop, next((f for f in places if not excludes(sources[f.path].path)), None), work
        )

    def report_failures(self, *others: Stop) -> None:
        """The rules that failed, and `others`. No `exclude` hides that nothing was checked."""
        failed = (Stop(cause, kind="rule-failed") for cause in self.result.failed_rules)
        for stop in (*failed, *others):
            self._report(stop, stop.at or self._start or self._top_of_script())

    def _top_of_script(self) -> Frame | None:
        if self._script is None:
            return None
        source = self._sources[self._script]
        first = next(iter(source.tree.body), None)
        return source.frame_of(first) if first else Frame(str(source.path), 1, 0, 1, 0)

    def _report(self, stop: Stop, at: Frame | None, work: Frame | None = None) -> None:
        self.result.unchecked.append(stop)
        if at is None or self._settings.ignores(registry.UNCHECKED, self._sources[at.path].path):
            return
        kind, locate = KINDS[stop.kind], self._sources.locate
        names_subject = stop.subject and kind.setting in ("returns", "scripts")
        at = _heading(self._sources, at)
        is_elsewhere = work and (work.path, work.line) != (at.path, at.line)
        related = [Related(locate(work), "this was not traced")] if work and is_elsewhere else []
        finding = Finding(
            registry.UNCHECKED,
            "warning",
            locate(at),
            message=f"JAX work was not checked: {stop.cause}",
            bytes=None,
            evidence="observed",
            related=tuple(related),
            note=f"{BLAMES[kind.blame]} (`jaxlint explain {stop.kind}`)",
            help=f"{kind.remedy} (here, `{stop.subject}`)" if names_subject else kind.remedy,
        )
        self.result.candidates.append(Candidate(finding, at))

    def apply_rules(
        self,
        record: Record,
        rerun: RerunLike | None = None,
        meant: Collection[tuple[str, Location]] = (),
    ) -> set[tuple[str, Frame | None]]:
        """Returns the kind and place of each stop that is itself a rule's finding.

        `meant` has the rule and place of each hazard that is not to be reported.
        """
        _check_equations(record)
        graph = Graph(record)
        _add_lines_traced(graph, self.result.lines_traced)

        def check(rule: Rule, limits: dict[str, int]) -> _Verdicts:
            return rule.check(
                Context(graph, self._sources, limits, rerun and partial(rerun, record))
            )

        found = []
        for rule, hazard in self._run_rules(registry.rule_names(), check):
            if hazard.witness is None:
                gap = f"its hazard at {self._sources.locate(hazard.at)} has no `witness`"
                self._note_failure(_INCOMPLETE.format(rule.name, gap))
            elif not (meant and (rule.name, self._sources.locate(hazard.at)) in meant):
                found.append((rule, hazard, hazard.witness, entry_of(record, hazard.witness)))
        # A function called at several guessed shapes has a hazard only if all of them show it.
        calls = Counter(entry.label for entry in record.entries)
        showings = Counter(
            key[:3] for key in {(r.name, h.at, e.label, e.start) for r, h, _, e in found}
        )
        trusted, guessed, explained = set(), {}, set()
        for rule, hazard, witness, entry in found:
            is_constant = showings[rule.name, hazard.at, entry.label] == calls[entry.label]
            if guess := guess_behind(record, witness):
                guessed[rule.name, hazard.at] = guess
            elif entry.evidence != "inferred" or (hazard.at_any_size and is_constant):
                trusted.add((rule.name, hazard.at))
                origin = self._origin(hazard, witness, entry, graph)
                is_added = self._add(rule, hazard, entry.evidence, origin)
                if is_added and entry.stop and entry.stop.kind == rule.name:
                    explained.add((rule.name, entry.stop.at))
        withheld = (guess for key, guess in guessed.items() if key not in trusted)
        if guess := next(withheld, None) or guess_before_new_work(graph):
            self.result.guessed = self.result.guessed or Stop(_GUESSED, guess.at, "made-up-value")
        return explained

    def check_sources(self, files: Sequence[SourceFile], others: Sequence[Path] = ()) -> None:
        paths = CallPaths(Resolver(self._sources, self._settings.root), files, others)

        def check(rule: Rule, limits: dict[str, int]) -> _Verdicts:
            return rule.check_source(SourceContext(paths, limits)) if rule.check_source else ()

        for rule, hazard in self._run_rules(registry.rules_with("check_source"), check):
            self._add(rule, hazard, "source", None)

    def _run_rules(
        self, names: Iterable[str], check: Callable[[Rule, dict[str, int]], _Verdicts]
    ) -> Iterator[tuple[Rule, Hazard]]:
        for rule in map(registry.load_rule, filter(self._settings.runs, names)):
            try:
                for found in check(rule, self._settings.thresholds_of(rule.name)):
                    if isinstance(found, Hazard):
                        yield rule, found
                    elif self._is_wanted(rule, found.at):
                        place = self._sources.locate(found.at)
                        self.result.exempted.add(Exempted(rule.name, place, found.reason))
            except Incomplete as gap:
                self._note_failure(_INCOMPLETE.format(rule.name, gap))
            except Exception as error:
                self._note_failure(
                    f"the rule {rule.name} failed ({without_variables(repr(error))})"
                )

    def _note_failure(self, cause: str) -> None:
        if cause not in self.result.failed_rules:
            self.result.failed_rules.append(cause)

    def _is_wanted(self, rule: Rule, at: Frame) -> bool:
        settings, path = self._settings, self._sources[at.path].path
        return not (settings.excludes(path) or settings.ignores(rule.name, path, rule.category))

    def _add(self, rule: Rule, hazard: Hazard, evidence: Evidence, origin: str | None) -> bool:
        former = hazard.formerly_at
        is_ignored = former and self._settings.ignores(rule.name, self._sources[former.path].path)
        if is_ignored or not self._is_wanted(rule, hazard.at):
            return False
        locate = self._sources.locate
        is_guessed = evidence == "inferred"
        message = hazard.at_any_size if is_guessed and hazard.at_any_size else hazard.message
        labels = () if is_guessed else hazard.labels
        finding = Finding(
            rule.name,
            rule.severity,
            locate(hazard.at),
            message=without_quoted_variables(message),
            bytes=None if is_guessed else hazard.bytes,
            evidence=evidence,
            origin=origin,
            related=tuple(Related(locate(label.at), label.message) for label in labels),
            note=None if is_guessed else hazard.note and without_quoted_variables(hazard.note),
            help=hazard.help,
            facts=hazard.facts,
        )
        is_weak = is_guessed or (evidence == "source" and not rule.source_is_certain)
        candidate = Candidate(finding, hazard.at, rule.supersedes, is_weak, former)
        self.result.candidates.append(candidate)
        return True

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
        return f"from the call at {self._sources.locate(stack[0]).without_column}"


def stops_that_count(
    record: Record, sources: Sources, settings: Settings, other_ways: Sequence[Record]
) -> list[Unchecked]:
    """The stops that left JAX work which no trace saw."""
    runs = (record, *other_ways)
    if not any(run.passed_over or any(e.stop for e in run.entries) for run in runs):
        return []
    from jaxlint.analyses.unchecked import left_unchecked  # Most runs have no stop.

    return left_unchecked(record, sources, settings.root, other_ways)


def _heading(sources: Sources, frame: Frame) -> Frame:
    """Of a statement with a block, its first line, so that a comment can go there."""
    if frame.end_line == frame.line or not hasattr(syntax_at(sources, frame), "body"):
        return frame
    end = len(sources[frame.path].lines[frame.line - 1].encode())
    return dataclasses.replace(frame, end_line=frame.line, end_column=end)


def _check_equations(record: Record) -> None:
    """Counted before the graph is built, which has nodes for each call of each jaxpr."""
    sizes: list[int] = []
    for body in record.bodies:  # Each comes after those that it calls.
        sizes.append(sum(1 + sum(sizes[inner] for inner in e.bodies) for e in body.equations))
    programs = {(event.bodies, event.calls) for event in record.events.equations}
    count = len(record.events.equations) + sum(sizes[b] for bodies, _ in programs for b in bodies)
    if count > MOST_EQUATIONS:
        raise PastLimit(f"its trace has {count:,} equations, and the limit is {MOST_EQUATIONS:,}")


def _add_lines_traced(graph: Graph, lines: dict[str, set[int]]) -> None:
    is_real = [entry_of(graph.record, event).evidence != "inferred" for event in graph.events]
    ops = [op for op in graph.ops if is_real[op.event]]
    sites = {call.site for op in ops for call in op.calls}
    for frames in {op.frames for op in ops} | {graph.site(site).frames for site in sites}:
        for frame in frames:
            lines.setdefault(frame.path, set()).add(frame.line)
