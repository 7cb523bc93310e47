"""A project's settings, and what follows from them for a rule or a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from jaxlint import registry


@dataclass(frozen=True)
class Patterns:
    """Paths in the style of .gitignore, relative to the project's root."""

    lines: tuple[str, ...] = ()

    def match(self, relative_path: str) -> bool:
        return bool(self.lines) and bool(self._spec.match_file(relative_path))

    @cached_property
    def _spec(self) -> Any:
        import pathspec

        return pathspec.GitIgnoreSpec.from_lines(line.removeprefix("./") for line in self.lines)


@dataclass(frozen=True, eq=False)
class Settings:
    root: Path
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    exclude: Patterns = field(default_factory=Patterns)
    per_file_ignores: Mapping[Patterns, tuple[str, ...]] = field(default_factory=dict)
    thresholds: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    python: str | None = None
    devices: int | None = None
    accelerator: str | None = None
    time_limit: float = 120.0
    memory_limit: int = 4 << 30
    sizes: Mapping[str, int] = field(default_factory=dict)
    targets: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)
    scripts: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)
    returns: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Mapping[str, bool] = field(default_factory=dict)
    require_traced: bool = False
    report_unused_suppressions: bool = False
    baseline: Path | None = None
    memory_budget: int | None = None

    def runs(self, name: str) -> bool:
        """Whether a rule is on. Its own name outweighs its category's."""
        selected = self.select or ()
        if name in self.ignore or name in selected:
            return name not in self.ignore
        if self.select is not None and not set(selected).intersection(registry.CATEGORIES):
            return False
        rule = registry.load_rule(name)
        is_wanted = rule.on_by_default if self.select is None else rule.category in selected
        return is_wanted and rule.category not in self.ignore

    def thresholds_of(self, rule: str) -> dict[str, int]:
        defaults = {name: t.default for name, t in registry.load_rule(rule).thresholds.items()}
        return {**defaults, **self.thresholds.get(rule, {})}

    def excludes(self, path: Path) -> bool:
        return self.exclude.match(self._relative(path))

    def ignores(self, rule: str, path: Path, category: str = "") -> bool:
        return rule in self.ignore or any(
            (rule in rules or category in rules) and patterns.match(self._relative(path))
            for patterns, rules in self.per_file_ignores.items()
        )

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else ""
