"""Decide from two dry runs, before an edit and after it, whether the edit does what it should."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator

from jaxlint import registry
from jaxlint.edits import Fix
from jaxlint.edits.proposals import line_in_text
from jaxlint.findings import Finding
from jaxlint.fixes import result_types
from jaxlint.fixes.lines import LineMap, Numbering
from jaxlint.fixes.version import Version
from jaxlint.rule import Context, Hazard, MiB, format_bytes
from jaxlint.shared.record import Entry, Frame, SideEffect, Stop
from jaxlint.source.syntax import lines_of

_Place = tuple[str, int]
# A peak that grows by less than this share, plus a MiB, has not got worse.
PEAK_TOLERANCE = 0.02
_JAX_ERRORS = re.compile(r"Exception|(Type|Index|Value|Conversion|Tracer)Error")


class Recheck:
    def __init__(self, finding: Finding, fix: Fix, before: Version, after: Version) -> None:
        self._finding, self._fix, self._before, self._after = finding, fix, before, after
        lines = LineMap(before.source.lines, after.source.lines)
        self._old = Numbering(str(before.path), lines.of_old, lines.changed)
        self._new = Numbering(str(before.path), lines.of_new, lines.changed)
        self._place = self._place_of(finding, before, self._old)

    def objection(self) -> str | None:
        """The first reason not to make the edit, in a clause."""
        checks = (
            self._traces_as_far,
            self._findings_only_fewer,
            self._nothing_swallowed,
            self._nothing_leaks,
            self._types_kept,
            self._peak_kept,
        )
        return next((reason for check in checks for reason in check()), None)

    def saving(self) -> str | None:
        fix, sizes = self._fix, []
        if fix.saves and self._finding.bytes:
            sizes.append((fix.saves, self._finding.bytes, self._bytes_left()))
        if fix.moves_peak:
            sizes.append(("compiled peak", self._before.peak or 0, self._after.peak or 0))
        parts = [
            f"{what}: {format_bytes(a)} before, {format_bytes(b)} after" for what, a, b in sizes
        ]
        return "; ".join(filter(None, [*parts, fix.gain])) or None

    def _bytes_left(self) -> int:
        """What the rule still measures where the finding was, however far below its threshold."""
        rule = registry.load_rule(self._finding.rule)
        limits = dict.fromkeys(rule.thresholds, 1)
        # A fix may leave several parts, such as the outer and the inner of two scans.
        parts: defaultdict[Frame, int] = defaultdict(int)
        for graph in self._after.graphs.values():
            found = rule.check(Context(graph, self._after.sources, limits))
            for hazard in (each for each in found if isinstance(each, Hazard)):
                stack = (hazard.at, *(hazard.witness.frames if hazard.witness else ()))
                if self._place in map(self._new.place, stack):
                    parts[hazard.at] = max(parts[hazard.at], hazard.bytes or 0)
        return sum(parts.values())

    def _traces_as_far(self) -> Iterator[str]:
        before, after = self._before.report, self._after.report
        yield from (error for error in after.errors if error not in before.errors)
        results = {result.path: result for result in after.files}
        for path, record in before.records.items():
            if path not in after.records:
                failure = results[self._after.sources[path].display_path].reason
                yield f"the dry run then fails ({failure})"
                return
            entries = after.records[path].entries
            if [entry.label for entry in entries] != [entry.label for entry in record.entries]:
                yield "the dry run then traces other functions"
                return
            for old, new in zip(record.entries, entries, strict=True):
                if new.stop and not self._may_stop(old, new.stop):
                    yield f"the dry run then stops with {new.stop.cause}"
        for result in before.files:
            if _gaps(results[result.path].reason) > _gaps(result.reason):
                yield f"less is then checked: {results[result.path].reason}"

    def _may_stop(self, old: Entry, stop: Stop) -> bool:
        """As it did before, or further on if the finding is what stopped it."""
        if old.stop is None or old.stop.at is None or stop.at is None:
            return old.stop is not None and old.stop.cause == stop.cause
        was_at, is_at = self._old.place(old.stop.at), self._new.place(stop.at)
        if is_at == was_at:
            return stop.cause.partition(":")[0] == old.stop.cause.partition(":")[0]
        return self._is_the_finding(old.stop) and not self._new.is_changed(is_at)

    def _is_the_finding(self, stop: Stop | None) -> bool:
        if stop is None or stop.at is None:
            return False
        return stop.kind == self._finding.rule and self._old.place(stop.at) == self._place

    def _nothing_swallowed(self) -> Iterator[str]:
        """An error that the script catches ends no run, but the code after it is then not run."""

        @functools.cache
        def is_guarded(frame: Frame) -> bool:
            blocks = self._before.sources[frame.path].nodes(ast.Try, ast.With)
            return any(frame.line in lines_of(b) for b in blocks if _may_swallow(b))

        frames = (frame for stack in _stacks(self._after) for frame in stack)
        reached = {(self._new.place(frame), frame.end_column) for frame in frames}
        for stack in _stacks(self._before):
            place = self._old.place(stack[0])
            is_lost = (place, stack[0].end_column) not in reached
            if is_lost and not self._old.is_changed(place) and any(map(is_guarded, stack)):
                line = self._before.sources.locate(stack[0]).without_column
                yield f"the dry run then does not get to {line}"

    def _findings_only_fewer(self) -> Iterator[str]:
        allowed: defaultdict[tuple[str, _Place], list[int]] = defaultdict(list)
        for finding in self._before.report.findings:
            if finding != self._finding:
                place = self._place_of(finding, self._before, self._old)
                allowed[finding.rule, place].append(finding.bytes or 0)
        for finding in sorted(self._after.report.findings, key=lambda f: -(f.bytes or 0)):
            place = self._place_of(finding, self._after, self._new)
            if sizes := sorted(allowed[finding.rule, place]):
                if (finding.bytes or 0) > sizes.pop():
                    yield f"another finding gets worse ({finding.rule}: {finding.message})"
                allowed[finding.rule, place] = sizes
            elif finding.rule == self._finding.rule and place == self._place:
                yield f"the finding stays ({finding.message})"
            elif not self._was_out_of_reach(place):
                yield f"it brings a new finding ({finding.rule}: {finding.message})"

    def _was_out_of_reach(self, place: _Place) -> bool:
        """Whether the finding stopped the run before it got to that line."""
        records = self._before.report.records.values()
        reached = {self._old.place(frame) for stack in _stacks(self._before) for frame in stack}
        is_stop = any(self._is_the_finding(entry.stop) for r in records for entry in r.entries)
        return is_stop and place not in reached and not self._new.is_changed(place)

    def _nothing_leaks(self) -> Iterator[str]:
        """Code that runs once is no finding for this, but what it stores is then of no use."""

        def stored(version: Version) -> set[str]:
            records = version.report.records.values()
            return {e.subject for r in records for e in r.observed(SideEffect) if e.kind == "store"}

        for subject in sorted(stored(self._after) - stored(self._before)):
            yield f"`{subject}` is then given a tracer, and no value"

    def _types_kept(self) -> Iterator[str]:
        for path, graph in self._before.graphs.items():
            yield from result_types.differences(
                result_types.Types(graph, self._old, self._fix.changes_dtypes),
                result_types.Types(self._after.graphs[path], self._new, self._fix.changes_dtypes),
                self._fix.changes_steps,
            )

    def _peak_kept(self) -> Iterator[str]:
        if self._fix.moves_peak:
            before, after = self._before.peak, self._after.peak
            if before is None or after is None:
                yield "its peak memory could not be measured"
            elif after > before * (1 + PEAK_TOLERANCE) + MiB:
                yield f"the peak then rises from {format_bytes(before)} to {format_bytes(after)}"

    @staticmethod
    def _place_of(finding: Finding, version: Version, numbering: Numbering) -> _Place:
        location = finding.location
        if location.path != version.source.display_path:
            return os.path.abspath(location.path), location.line
        line = line_in_text(version.source, location.cell, location.line)
        return str(version.path), numbering.numbers[line]


def _stacks(version: Version) -> list[tuple[Frame, ...]]:
    """The project's frames at each place where JAX was called."""
    records = version.report.records.values()
    return [site.frames for record in records for site in record.sites if site.frames]


def _may_swallow(block: ast.AST) -> bool:
    """Whether it goes on after the kind of error that JAX raises."""
    if isinstance(block, ast.Try):
        handlers = (h for h in block.handlers if not isinstance(h.body[-1], ast.Raise))
        caught = [ast.unparse(h.type) if h.type else "Exception" for h in handlers]
    else:
        caught = [s for s in map(ast.unparse, getattr(block, "items", ())) if "suppress(" in s]
    return any(map(_JAX_ERRORS.search, caught))


def _gaps(reason: str | None) -> int:
    return len(reason.split("; ")) if reason else 0
