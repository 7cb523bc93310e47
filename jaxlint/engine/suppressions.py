"""Which findings a `# jaxlint: ignore` comment hides, and which comments hide nothing."""

from __future__ import annotations

from collections.abc import Iterator

from jaxlint import registry
from jaxlint.config import Settings
from jaxlint.engine.coverage import Coverage
from jaxlint.engine.file_plan import FilePlan
from jaxlint.findings import Finding
from jaxlint.shared.record import Frame
from jaxlint.source.directives import EVERY_RULE, Directives, Suppression, read_directives
from jaxlint.source.sources import Sources


class Suppressions:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._directives: dict[str, Directives] = {}
        self._used: set[tuple[Suppression, str]] = set()

    def hide(self, rule: str, *places: Frame | None) -> bool:
        comments = [
            comment
            for at in filter(None, places)
            for comment in self._directives_in(at.path).suppressing(rule, at.line, at.end_line)
        ]
        self._used.update((comment, name) for comment in comments for name in (rule, EVERY_RULE))
        return bool(comments)

    def unused(self, plan: FilePlan, coverage: Coverage) -> Iterator[tuple[Finding, Frame]]:
        """Only for rules that ran, on code that ran: anything else may be needed another day."""
        settings, source, rule = plan.settings, plan.source, registry.UNUSED_SUPPRESSION
        is_wanted = settings.report_unused_suppressions or rule in (settings.select or ())
        if not is_wanted or settings.ignores(rule, source.path):
            return
        path = str(source.path)
        for comment in self._directives_in(path).suppressions:
            ran = coverage.has_line(path, comment.line) if comment.line else not plan.is_library
            unused = (name for name in comment.rules if (comment, name) not in self._used)
            if ran and (idle := [name for name in unused if _was_looked_for(name, settings)]):
                named = "" if idle == [EVERY_RULE] else f" of {', '.join(idle)}"
                message, place = f"this comment hides no finding{named}", source.locate(comment.at)
                finding = Finding(rule, "warning", place, message, None, "source", help="remove it")
                yield finding, comment.at

    def _directives_in(self, path: str) -> Directives:
        if path not in self._directives:
            self._directives[path] = read_directives(self._sources[path], registry.rule_names())
        return self._directives[path]


def _was_looked_for(name: str, settings: Settings) -> bool:
    if name == EVERY_RULE:
        usual = (n for n in registry.rule_names() if registry.load_rule(n).on_by_default)
        return all(map(settings.runs, usual))
    if name == registry.UNCHECKED:
        return name not in settings.ignore
    return name in registry.rule_names() and settings.runs(name)
