"""Dry runs in the cache. Each holds until code that it ran is edited, and follows moved lines.

A run is kept twice over. What the rules found serves while the sources that they consulted are
unchanged, but for comments in those that it does not mention. Otherwise the rules are applied again
to its records, which takes no worker.
"""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from jaxlint import registry
from jaxlint.engine.cache import Cache, Signatures
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.merging import CheckResult, FileRun
from jaxlint.engine.run_plan import RunPlan
from jaxlint.shared.dependencies import DOCSTRINGS, UNSEEN, VARIABLE
from jaxlint.shared.record import Body, Frame, Outcome, choices
from jaxlint.source.outline import Edit, Outline, compiles, outline_of

if TYPE_CHECKING:
    from jaxlint.engine.dry_runs import DryRun, Trials

_Kept = TypeVar("_Kept")
_PLACE_IN_TEXT = re.compile(r"\.(py|ipynb):\d|\bline \d")


@dataclass(frozen=True)
class Kept:
    value: object
    # As `Outcome.code_run`. An edit to any other file that it depends on discards it.
    code_run: Mapping[str, tuple[int, ...]]
    # Those of them whose code the rules read, whether or not it ran.
    consulted: frozenset[str] = frozenset()


class KeptRuns:
    def __init__(self, cache: Cache, run_plan: RunPlan) -> None:
        self._cache, self._sources, self._now = cache, run_plan.sources, run_plan.dependencies
        self._edits: dict[tuple[str, str], Edit | None] = {}
        self._outlines: dict[str, Outline | None] = {}
        self._outlined: set[str] = set()
        # All that the results so far depend on. None if one of them is not to be kept.
        self.signatures: set[tuple[str, str]] | None = None if self._now.replaced else set()

    def checked(self, plan: FilePlan, python: str) -> FileRun | None:
        key = self._key_of_checked(plan, python)
        if not (found := self._load(key)):
            return None
        kept, signatures, has_moved = found
        assert isinstance(kept.value, FileRun)
        if has_moved:
            self._store(key, kept, signatures)
        self._depend_on(kept.value, signatures)
        return kept.value

    def traced(self, plan: FilePlan, python: str) -> tuple[Outcome, Trials] | None:
        if not (found := self._load(_key(plan, python))):
            return None
        kept, signatures, _ = found
        assert isinstance(kept.value, tuple)
        outcome, trials = kept.value
        outcome.dependencies, outcome.code_run = tuple(signatures), dict(kept.code_run)
        return outcome, dict(trials)

    def keep(self, run: DryRun, checked: FileRun, consulted: Iterable[str]) -> None:
        """`consulted` are the sources that `checked` rests on, besides the run's own."""
        plan, python, outcome, now = run.plan, run.python, run.outcome, self._now
        path, seen = str(plan.source.path), outcome.dependencies if outcome.record else None
        if not seen:
            self.signatures = None
            return
        # Both this process and the worker read the sources, and they must have seen the same.
        here = (name for name, _ in seen if name[0] == VARIABLE or name in now.signatures)
        signatures = {(name, now.note(name)) for name in (path, python, *here)}
        signatures.update(pair for pair in seen if pair[0][0] != VARIABLE)
        if run.is_new and not run.unsupported_jax:
            bare = dataclasses.replace(outcome, dependencies=None, code_run={})
            traced = Kept((bare, tuple(run.trials.items())), outcome.code_run)
            self._store(_key(plan, python), traced, signatures)
        consulted = frozenset({path, *consulted})
        signatures.update((name, now.note(name)) for name in consulted)
        read_as_text = {name for name, _ in seen} - outcome.code_run.keys()
        whole = {path, *_mentioned(checked, consulted), *consulted & read_as_text}
        if registry.has_outside_rules():  # They may read comments.
            whole.update(consulted)
        code_run = {**dict.fromkeys(consulted, ()), **outcome.code_run}
        code_run = {name: lines for name, lines in code_run.items() if name not in whole}
        kept = Kept(checked, code_run, consulted)
        self._store(self._key_of_checked(plan, python), kept, signatures)
        self._depend_on(checked, signatures)

    def _key_of_checked(self, plan: FilePlan, python: str) -> object:
        return _key(plan, python, plan.settings, self._sources.versions_for(plan.source.path))

    def _depend_on(self, run: FileRun, signatures: Signatures) -> None:
        self._cache.on_result(run, signatures)
        if self.signatures is not None:
            self.signatures.update(signatures)

    def _store(self, key: object, kept: Kept, signatures: Signatures) -> None:
        was_edited_meanwhile = len(dict(signatures)) < len(signatures)
        if self._now.replaced or was_edited_meanwhile or (UNSEEN, "") in signatures:
            return
        self._cache.store(key, kept, signatures)
        for path in kept.code_run.keys() - self._outlined:
            self._outlined.add(path)
            key = "outline", path, self._now.note(path)
            if not self._cache.has(key) and (outline := self._outline(path)):
                self._cache.store(key, outline, ())

    def _load(self, key: object) -> tuple[Kept, Signatures, bool] | None:
        """As it is for today's files, and whether any of those has been edited."""
        kept, signatures = self._cache.read(key)
        if not isinstance(kept, Kept):
            return None
        edits: dict[str, Edit] = {}
        for name, then in signatures:
            if self._now.in_effect(name) != then:
                lines = kept.code_run.get(name)
                edit = None if lines is None else self._edit(name, then)
                if not (edit and lines is not None and edit.spares(lines, DOCSTRINGS in lines)):
                    return None
                if name in kept.consulted and not edit.only_moves_lines():
                    return None
                edits[name] = edit
        try:
            value = _moved(kept.value, edits) if edits else kept.value
        except LookupError:
            return None
        today = {(name, self._now.in_effect(name)) for name, _ in signatures}
        return Kept(value, _moved_lines(kept.code_run, edits), kept.consulted), today, bool(edits)

    def _edit(self, path: str, then: str) -> Edit | None:
        if (path, then) not in self._edits:
            before, _ = self._cache.read(("outline", path, then))
            after = self._outline(path)
            is_known = isinstance(before, Outline) and after and compiles(self._sources[path])
            self._edits[path, then] = Edit(before, after) if is_known and after else None
        return self._edits[path, then]

    def _outline(self, path: str) -> Outline | None:
        if path not in self._outlines:
            self._outlines[path] = outline_of(self._sources[path])
        return self._outlines[path]


def _key(plan: FilePlan, python: str, *others: object) -> object:
    assert plan.job
    untraced = tuple((name, 0, 0, is_used) for name, _, _, is_used in plan.job.untraced)
    return "run", dataclasses.replace(plan.job, untraced=untraced, contents={}), python, others


def _mentioned(run: FileRun, paths: Iterable[str]) -> set[str]:
    """Those in which it may name a place, be that in a message."""
    checks = tuple(dataclasses.replace(check, lines_traced={}) for check in run.checks)
    text = repr(dataclasses.replace(run, checks=checks, reached=frozenset()))
    return {path for path in paths if repr(os.path.basename(path))[1:-1] in text}


def _moved(value: _Kept, edits: Mapping[str, Edit]) -> _Kept:
    """A copy with each place where it is now. Raises `LookupError` if one cannot be followed."""

    def move(item: Any) -> Any:
        if isinstance(item, Frame):
            return edits[item.path].frame(item) if item.path in edits else item
        if isinstance(item, str):
            if (choice := choices.moved(item, move)) is None and _PLACE_IN_TEXT.search(item):
                raise LookupError(item)
            return choice or item
        if type(item) in (tuple, list):
            return type(item)(map(move, item))
        if isinstance(item, Body) or not dataclasses.is_dataclass(item):
            return item
        fields = {name: move(field) for name, field in vars(item).items()}
        if edit := "end_line" in fields and edits.get(fields.get("path", "")):
            fields.update(line=edit.line(fields["line"]), end_line=edit.line(fields["end_line"]))
        return type(item)(**fields)  # type: ignore[misc]

    if not isinstance(value, FileRun):
        return move(value)  # type: ignore[no-any-return]
    # No finding is in the edited files, or names their lines.
    return dataclasses.replace(value, checks=tuple(_moved_check(c, edits) for c in value.checks))


def _moved_check(check: CheckResult, edits: Mapping[str, Edit]) -> CheckResult:
    traced = _moved_lines(check.lines_traced, edits)
    return dataclasses.replace(check, lines_traced={path: set(traced[path]) for path in traced})


def _moved_lines(
    by_path: Mapping[str, Iterable[int]], edits: Mapping[str, Edit]
) -> dict[str, tuple[int, ...]]:
    def now(path: str, line: int) -> set[int]:
        return edits[path].lines(line) if path in edits and line != DOCSTRINGS else {line}

    return {
        path: tuple({new for line in lines for new in now(path, line)})
        for path, lines in by_path.items()
    }
