"""One version of a file, as a lint of it and of the scripts that reach it shows it."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jaxlint import registry
from jaxlint.engine import pipeline
from jaxlint.engine.dependencies import RunDependencies
from jaxlint.engine.options import Options
from jaxlint.engine.run_plan import RunPlan
from jaxlint.findings import Report
from jaxlint.graph import Graph
from jaxlint.memory.footprints import footprints
from jaxlint.runner.workers import Workers
from jaxlint.shared.record import Variation
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


@dataclass(frozen=True)
class Version:
    path: Path
    # The files that are linted to re-check it.
    scope: frozenset[Path]
    options: Options
    workers: Workers

    @classmethod
    def first(
        cls,
        path: Path,
        content: bytes,
        scripts: Iterable[Path],
        rules: Collection[str],
        options: Options,
        workers: Workers,
        dependencies: RunDependencies,
    ) -> Version:
        """`rules` are those to be fixed. A fix answers to the default rules too.

        `dependencies` remembers the interpreter, which can take as long to find as a run does.
        """
        known = map(registry.load_rule, registry.rule_names())
        usual = (r.name for r in known if r.on_by_default and set(r.supersedes).isdisjoint(rules))
        named = [path, *scripts]
        run_plan = RunPlan(named, options)
        settings = run_plan.settings_for(path.parent)
        execute = any(registry.load_rule(rule).fixes_need_trace for rule in rules)
        python = settings.python
        options = Options(
            select=sorted({*rules, *usual}),
            python=dependencies.python(python, settings.root) if execute else options.python,
            scripts=options.scripts,
            devices=options.devices,
            accelerator=options.accelerator,
            execute=execute,
            allow_unconfined=options.allow_unconfined,
            use_baseline=False,
            use_cache=options.use_cache,
            contents={**options.contents, path: content},
            keep_records=True,
        )
        # The engine finds a library's callers, but reports nothing in them unless they are named.
        callers = (plan.source.path for plan in run_plan.entry_points)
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
        return pipeline.lint(sorted(self.scope), self.options, workers=self.workers)

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        return {path: Graph(record) for path, record in self.report.records.items()}

    @cached_property
    def peak(self) -> int | None:
        """The most that any run needs, as compiled. None if some program could not be measured."""
        records = []
        runs = RunPlan(sorted(self.scope), self.options).runs_by_interpreter()
        for python, plans in runs.items():
            jobs = [plan.job.varied(Variation(measure=True)) for plan in plans if plan.job]
            records += [outcome.record for outcome in self.workers.run_all(python, jobs)]
        found = [part for record in records if record for part in footprints(Graph(record))]
        is_known = all(records) and not any(part.is_estimate for part in found)
        return max((part.total for part in found), default=0) if is_known else None
