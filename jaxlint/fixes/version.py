"""One version of a file, as a lint of it and of the scripts that reach it shows it."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jaxlint import engine, registry
from jaxlint.analyses.memory.footprints import footprints
from jaxlint.engine.survey import Survey
from jaxlint.findings import Report
from jaxlint.graph import Graph
from jaxlint.lookups import Lookups
from jaxlint.record import Variation
from jaxlint.runner.workers import Workers
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


@dataclass(frozen=True)
class Version:
    path: Path
    # The files that are linted to judge it.
    scope: frozenset[Path]
    options: engine.Options
    workers: Workers

    @classmethod
    def first(
        cls,
        path: Path,
        content: bytes,
        scripts: Iterable[Path],
        rules: Collection[str],
        options: engine.Options,
        workers: Workers,
        lookups: Lookups,
    ) -> Version:
        """`rules` are those to be fixed. A fix answers to the default rules too.

        `lookups` remembers the interpreter, which can take as long to find as a run does.
        """
        known = map(registry.load_rule, registry.rule_names())
        usual = (r.name for r in known if r.on_by_default and set(r.supersedes).isdisjoint(rules))
        named = [path, *scripts]
        survey = Survey(named, options)
        settings = survey.settings_for(path.parent)
        options = engine.Options(
            select=sorted({*rules, *usual}),
            python=lookups.python(settings.python, settings.root),
            allow_unconfined=options.allow_unconfined,
            use_baseline=False,
            contents={**options.contents, path: content},
            keep_records=True,
        )
        # The engine finds a library's callers, but reports nothing in them unless they are named.
        callers = (plan.source.path for plan in survey.entry_points)
        return cls(path, frozenset([*named, *callers]), options, workers)

    def with_content(self, content: bytes) -> Version:
        contents = {**self.options.contents, self.path: content}
        return dataclasses.replace(
            self, options=dataclasses.replace(self.options, contents=contents)
        )

    @property
    def content(self) -> bytes:
        return self.options.contents[self.path]

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.options.contents)

    @property
    def source(self) -> SourceFile:
        return self.sources[self.path]

    @cached_property
    def report(self) -> Report:
        return engine.lint(sorted(self.scope), self.options, workers=self.workers)

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        return {path: Graph(record) for path, record in self.report.records.items()}

    @cached_property
    def peak(self) -> int | None:
        """The most that any run needs, as compiled. None if some program could not be measured."""
        records = []
        runs = Survey(sorted(self.scope), self.options).runs_by_interpreter()
        for python, plans in runs.items():
            jobs = [plan.job.varied(Variation(measure=True)) for plan in plans if plan.job]
            records += [outcome.record for outcome in self.workers.run_all(python, jobs)]
        found = [part for record in records if record for part in footprints(Graph(record))]
        is_known = all(records) and not any(part.is_estimate for part in found)
        return max((part.total for part in found), default=0) if is_known else None
