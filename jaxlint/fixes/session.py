"""Fix all that can be fixed in some paths, file by file, until nothing more changes."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlint.edits import Choices, Fix
from jaxlint.engine import pipeline
from jaxlint.engine.dependencies import RunDependencies
from jaxlint.engine.options import Options
from jaxlint.files import display_path
from jaxlint.findings import Anchor, Finding, Report
from jaxlint.fixes import proposing, writing
from jaxlint.fixes.trying import Alternative, attempt
from jaxlint.fixes.version import Version
from jaxlint.runner.workers import Workers
from jaxlint.source.imports import with_imports
from jaxlint.source.sources import Sources

# One fix can open the way to another, or let the run get to more findings.
MOST_PASSES = 20
_Key = tuple[str, str, Anchor]


@dataclass(frozen=True)
class Fixed:
    finding: Finding
    alternative: Alternative


@dataclass(frozen=True)
class Left:
    """Why a finding whose rule has fixes got none."""

    objections: list[str]
    # A fix that needs the user's consent.
    unsafe: Fix | None = None
    choices: tuple[str, ...] = ()


class Session:
    def __init__(
        self,
        options: Options,
        workers: Workers,
        *,
        write: bool,
        unsafe: bool,
        on_fixed: Callable[[Fixed], None],
    ) -> None:
        """`on_fixed` is called once the fix is in its file, or would be."""
        self._options, self._workers = options, workers
        self._write, self._unsafe, self._on_fixed = write, unsafe, on_fixed
        # For each file that was edited, what it held at first and what it holds now.
        self.originals: dict[Path, bytes] = {}
        self.contents: dict[Path, bytes] = {}
        self._dependencies = RunDependencies()
        # The findings as first reported, at the lines that the user knows.
        self._reported: list[Finding] = []
        self._left: dict[_Key, Left] = {}
        self._errors: dict[Path, str] = {}
        # For each file, the findings and the edits around it when it was last tried in vain.
        self._in_vain: dict[Path, object] = {}

    def run(self, paths: Sequence[str | Path]) -> tuple[Report, Report]:
        """The reports from before the fixes and after them."""
        first = report = pipeline.lint(paths, self._options, workers=self._workers)
        self._reported = list(first.findings)
        for _ in range(MOST_PASSES):
            by_file: defaultdict[Path, list[Finding]] = defaultdict(list)
            for finding in report.findings:
                if proposing.has_fixes(finding.rule) and proposing.has_trace(finding):
                    by_file[proposing.path_of(finding)].append(finding)
            ran = [Path(r.path).resolve() for r in report.files if r.programs or r.gradients]
            sources = Sources(self._current().contents)
            edited = [self._fix_file(path, found, ran, sources) for path, found in by_file.items()]
            if not any(edited):
                break
            report = pipeline.lint(paths, self._current(), workers=self._workers)
        errors = list(self._errors.values())
        first, last = (dataclasses.replace(r, errors=r.errors + errors) for r in (first, report))
        return first, last

    def why_left(self, finding: Finding) -> Left | None:
        return self._left.get(_key(finding))

    def _current(self) -> Options:
        if self._write:
            return self._options
        return dataclasses.replace(
            self._options, contents={**self._options.contents, **self.contents}
        )

    def _fix_file(
        self, path: Path, findings: list[Finding], ran: list[Path], sources: Sources
    ) -> bool:
        original = sources.content(str(path))
        if path in self._errors or not isinstance(original, bytes):
            return False
        wanted = [(f.rule, f.location) for f in findings if self._fixes(f, sources)]
        if not wanted:
            return False
        imports = {script: _imported_by(script, sources) for script in {path, *ran}}
        scripts = [script for script in ran if path in imports[script]]
        around = {file for script in (path, *scripts) for file in imports[script]}
        circumstances = wanted, {file: self.contents.get(file) for file in around}
        if self._in_vain.get(path) == circumstances:
            return False
        rules = {rule for rule, _ in wanted}
        version = Version.first(
            path, original, scripts, rules, self._current(), self._workers, self._dependencies
        )
        made = []
        # Edits move the later findings, so each is known by its code, and its place among the like.
        passed_over = Counter[_Key]()
        for first_seen in version.report.findings:
            key = _key(first_seen)
            alike = [f for f in version.report.findings if _key(f) == key][passed_over[key] :]
            is_wanted = alike and (first_seen.rule, first_seen.location) in wanted
            if is_wanted and (result := self._first_that_holds(alike[0], version)):
                made.append(Fixed(self._as_reported(alike[0]), result[0]))
                version = result[1]
            else:
                passed_over[key] += 1
        if not made:
            self._in_vain[path] = circumstances
            return False
        return self._keep(path, original, version.content, made)

    def _as_reported(self, finding: Finding) -> Finding:
        alike = (other for other in self._reported if _key(other) == _key(finding))
        nearest = min(alike, key=lambda other: abs(other.line - finding.line), default=finding)
        self._reported = [other for other in self._reported if other is not nearest]
        return nearest

    def _fixes(self, finding: Finding, sources: Sources) -> list[Fix]:
        """Those that may be made. If there are none, this notes why."""
        key = _key(finding)
        if sources[proposing.path_of(finding)].problem:
            self._left[key] = Left(["jaxlint's own Python is too old to edit this file"])
            return []
        try:
            proposals = list(proposing.proposals(finding, sources))
        except Exception as error:
            self._left[key] = Left([f"the rule failed to propose a fix ({error!r})"])
            return []
        fixes = [proposal for proposal in proposals if isinstance(proposal, Fix)]
        allowed = [fix for fix in fixes if self._unsafe or fix.risk is None]
        options = (o for p in proposals if isinstance(p, Choices) for o in p.options)
        held_back = next((fix for fix in fixes if fix not in allowed), None)
        if not allowed or key not in self._left:
            self._left[key] = Left([], held_back, tuple(options))
        return allowed

    def _first_that_holds(
        self, finding: Finding, version: Version
    ) -> tuple[Alternative, Version] | None:
        self._left.pop(key := _key(finding), None)
        titles = set()
        for fix in self._fixes(finding, version.sources):
            tried = attempt(finding, fix, version)
            if tried.result:
                del self._left[key]
                return tried.result
            if fix.title not in titles:  # Those with one title differ only by a guess.
                titles.add(fix.title)
                self._left[key].objections.append(f"tried to {fix.title}, but {tried.objection}")
        return None

    def _keep(self, path: Path, original: bytes, content: bytes, made: list[Fixed]) -> bool:
        with writing.uninterrupted():
            if self._write and (failure := writing.replace(path, original, content)):
                self._errors[path] = f"{display_path(path)} was not fixed: {failure}"
                return False
            self.originals.setdefault(path, original)
            self.contents[path] = content
            for fixed in made:
                self._on_fixed(fixed)
        return True


def _key(finding: Finding) -> _Key:
    return finding.rule, finding.location.path, finding.anchor


def _imported_by(script: Path, sources: Sources) -> set[Path]:
    return {
        file.path for file in with_imports(sources, [sources[script]], proposing.root_of(script))
    }
