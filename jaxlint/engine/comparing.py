"""Measure the checkout, and again with a commit's files standing in for those on disk."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from jaxlint.engine import discovery
from jaxlint.engine.cache import Cache
from jaxlint.engine.commits import Change, Repository
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.engine.options import Progress
from jaxlint.errors import JaxlintError
from jaxlint.memory.comparison import Comparer, Comparison
from jaxlint.memory.model import FileReport
from jaxlint.runner.workers import Workers
from jaxlint.shared.dependencies import TIMES, WHITEOUT
from jaxlint.source.moves import Moves, renames


class Revision:
    """The side to compare with. It is found first, so that a wrong name costs no run."""

    def __init__(self, name: str, paths: Sequence[str], max_growth: float) -> None:
        first = Path(paths[0]).resolve()
        folder = next(place for place in (first, *first.parents) if place.is_dir())
        self._repository = Repository.around(folder)
        self._name, self._commit = name, self._repository.commit_named(name)
        self._change = Change(self._repository, self._commit)
        self._paths, self._max_growth = [Path(path).resolve() for path in paths], max_growth
        self._renamed = self._find_renames()

    def compare(
        self, now: MemoryRun, after: list[FileReport], workers: Workers, progress: Progress | None
    ) -> Comparison:
        files, contents = self._files(now), self._change.contents_before
        scripts = {self._earlier(path): words for path, words in now.plan.options.scripts.items()}
        # The change may be the one that mends the settings, or first gives any.
        usable = {path: text for path, text in contents.items() if not _is_settings(path)}
        for versions in [contents] if usable == contents else [contents, usable]:
            options = dataclasses.replace(now.plan.options, contents=versions, scripts=scripts)
            try:
                then = MemoryRun(files, options, now.request, workers)
                before = self._reports(then, after, progress)
            except JaxlintError as error:
                if versions is usable or usable == contents:
                    raise JaxlintError(f"at {self._name}: {error}") from error
                continue
            if not any(report.problems for report in before):
                break
        moves = Moves(then.plan.sources, now.plan.sources, self._renamed)
        changes = Comparer(self._name, moves, self._max_growth).files(before, after)
        return Comparison(self._name, self._commit, self._max_growth, changes)

    def _find_renames(self) -> dict[Path, Path]:
        change, top = self._change, self._repository.top
        gone = {p: change.contents_before.get(p, b"") for p in change.deleted if _is_code(p)}
        if not gone:
            return {}
        new = (path for path in discovery.files_at(top) if not change.was_tracked(path))
        return renames(gone, {path: path.read_bytes() for path in new})

    def _earlier(self, path: Path) -> Path:
        return next((old for old, new in self._renamed.items() if new == path), path)

    def _files(self, now: MemoryRun) -> list[Path]:
        """A script that is named, and that git does not track, serves both sides as data does."""
        today = {self._earlier(plan.source.path) for plan in now.plan.plans}
        files = {path for path in today if self._change.was_there(path) or path in self._paths}
        files -= self._change.added
        for path in filter(_is_code, self._change.deleted - self._renamed.keys()):
            files.update(path for folder in self._paths if path.is_relative_to(folder))
        return sorted(files)

    def _reports(
        self, then: MemoryRun, after: list[FileReport], progress: Progress | None
    ) -> list[FileReport]:
        """The commit settles every tracked file, so only the others can outdate what is cached."""
        jobs = [
            p.job and dataclasses.replace(p.job, contents={}) for p in then.plan.with_entry_points
        ]
        compilers = sorted({str(s.compiler) for report in after for s in report.sections})
        settings = [plan.settings for plan in then.plan.with_entry_points]
        pythons = list(then.plan.runs_by_interpreter())
        key = ("memory", self._commit, jobs, settings, then.request, pythons, compilers)
        cache = Cache() if then.plan.options.use_cache else None
        if cache and (kept := cache.load(key, list, then.plan.dependencies)) is not None:
            return kept
        reports = [report.without_timelines() for report in then.reports(progress)]
        seen = then.signatures()
        if cache and seen is not None and not any(report.problems for report in reports):
            tracked = self._change.was_tracked
            others = [pair for pair in seen if not tracked(Path(pair[0].removeprefix(TIMES)))]
            cache.store(key, reports, others)
        return reports


def _is_code(path: Path) -> bool:
    return path.suffix in discovery.SUFFIXES


def _is_settings(path: Path) -> bool:
    return os.path.basename(path).removeprefix(WHITEOUT) == "pyproject.toml"
