"""Settings: find a file's project, and read `[tool.jaxlint]` from its pyproject.toml."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from jaxlint import registry
from jaxlint.errors import JaxlintError, unknown
from jaxlint.files import display_path
from jaxlint.inputs import Inputs
from jaxlint.names import canonical_name
from jaxlint.record import TAG
from jaxlint.source import syntax
from jaxlint.source.directives import check_target
from jaxlint.units import parse_bytes

_ROOT_MARKERS = ("pyproject.toml", "setup.py", ".git")
_SYNONYMS = {"interpreter": "python"}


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
    time_limit: float = 60.0
    memory_limit: int = 4 << 30
    sizes: Mapping[str, int] = field(default_factory=dict)
    targets: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)
    scripts: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)
    returns: Mapping[str, str] = field(default_factory=dict)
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


class Projects:
    """Gives each folder the settings of its project. Folders of one project share one object."""

    def __init__(self, fallback_roots: Iterable[Path], inputs: Inputs | None = None) -> None:
        """A folder with no marker above it belongs to the first of `fallback_roots` to hold it."""
        self._fallback_roots = list(fallback_roots)
        self._inputs = inputs or Inputs()
        self._tables: dict[Path, dict[str, Any] | None] = {}
        self._by_folder: dict[Path, Settings] = {}
        self._by_root: dict[Path, Settings] = {}

    def settings_for(self, folder: Path) -> Settings:
        if folder not in self._by_folder:
            root = self._root_of(folder)
            if root not in self._by_root:
                self._by_root[root] = parse_settings(root, self._table(root) or {})
            self._by_folder[folder] = self._by_root[root]
        return self._by_folder[folder]

    def _root_of(self, folder: Path) -> Path:
        above = []
        for candidate in (folder, *folder.parents):
            if self._table(candidate) is not None:
                return candidate
            above.append(candidate)
            if self._inputs.exists(candidate / ".git"):
                break
        marked = filter(self.is_marked_root, above)
        holders = (root for root in self._fallback_roots if folder.is_relative_to(root))
        return next(marked, None) or next(holders, folder)

    def _table(self, folder: Path) -> dict[str, Any] | None:
        if folder not in self._tables:
            self._tables[folder] = _read_table(folder / "pyproject.toml", self._inputs)
        return self._tables[folder]

    def is_marked_root(self, folder: Path) -> bool:
        return any(self._inputs.exists(folder / marker) for marker in _ROOT_MARKERS)


def _read_table(path: Path, inputs: Inputs) -> dict[str, Any] | None:
    try:
        content = inputs.read(path) if inputs.is_file(path) else b""
        # Another project's broken file, further up, is no reason to stop.
        if b"jaxlint" not in content.lower().replace(b"\0", b""):
            return None
        import tomli

        tools = tomli.loads(content.decode("utf-8-sig")).get("tool")
    except UnicodeDecodeError as error:
        raise JaxlintError(f"{display_path(path)}: the file must be saved as UTF-8") from error
    except (OSError, ValueError) as error:
        raise JaxlintError(f"{display_path(path)}: {error}") from error
    found = [v for k, v in tools.items() if k.lower() == "jaxlint"] if type(tools) is dict else []
    if found and not isinstance(found[0], dict):
        raise JaxlintError(f"{display_path(path)}: `tool.jaxlint` must be a table")
    return found[0] if found else None


def parse_settings(root: Path, table: Mapping[str, Any]) -> Settings:
    readers: dict[str, Callable[[Any], Any]] = {
        "select": _rule_names,
        "ignore": _rule_names,
        "exclude": lambda value: _patterns(_strings(value)),
        "per-file-ignores": lambda value: {
            _patterns((pattern,)): _rule_names(rules) for pattern, rules in _table(value).items()
        },
        "thresholds": _thresholds,
        "python": lambda value: _interpreter(root, value),
        "time-limit": _seconds,
        "memory-limit": parse_bytes,
        "sizes": lambda value: {name: _count(size) for name, size in _table(value).items()},
        "scripts": lambda value: {
            _existing_file(root, file): _command_line(line) for file, line in _table(value).items()
        },
        "returns": _returns,
        "require-traced": _flag,
        "report-unused-suppressions": _flag,
        "baseline": lambda value: root / _path_of("a file", value),
        "memory-budget": parse_bytes,
        "targets": lambda value: {
            _existing_file(root, file): tuple(map(check_target, _strings(calls)))
            for file, calls in _table(value).items()
        },
    }
    values = {}
    for written, value in table.items():
        key = _SYNONYMS.get(canonical_name(written), canonical_name(written))
        file = display_path(root / "pyproject.toml")
        if key not in readers:
            raise JaxlintError(f"{file}: {unknown('setting', written, readers)}")
        try:
            values[key.replace("-", "_")] = readers[key](value)
        except (ValueError, OSError, JaxlintError) as error:
            raise JaxlintError(f"{file}: in `tool.jaxlint.{written}`: {error}") from error
    if "memory_budget" in values:
        values.setdefault("thresholds", {})["memory-budget"] = {"bytes": values["memory_budget"]}
    return Settings(root, **values)


def _thresholds(value: Any) -> dict[str, dict[str, int]]:
    thresholds: dict[str, dict[str, int]] = {}
    for written, limits in _table(value).items():
        (rule,) = registry.checked_names([written], also=())
        known = registry.load_rule(rule).thresholds
        if not known:
            raise ValueError(f"`{rule}` has no thresholds")
        if not isinstance(limits, dict):
            raise ValueError(f"write it as `{rule} = {{ {next(iter(known))} = {limits!r} }}`")
        for key, limit in limits.items():
            if (name := canonical_name(key)) not in known:
                raise ValueError(unknown(f"threshold of {rule}", key, known))
            read = parse_bytes if known[name].unit == "bytes" else _count
            thresholds.setdefault(rule, {})[name] = read(limit)
    return thresholds


def _command_line(value: Any) -> tuple[str, ...]:
    return tuple(shlex.split(value)) if isinstance(value, str) else _strings(value)


def _returns(value: Any, prefix: str = "") -> dict[str, str]:
    """TOML makes nested tables of a dotted key that has no quotes."""
    stated = {}
    for name, text in _table(value).items():
        if isinstance(text, dict):
            stated.update(_returns(text, f"{prefix}{name}."))
            continue
        if not isinstance(text, str) or syntax.expression(text) is None:
            raise ValueError(f'expected an expression such as "f32[8, 3]", got {text!r}')
        stated[prefix + name] = text.strip()
    return stated


def _path_of(what: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"expected the path of {what}, got {value!r}")
    return value


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, got {value!r}")
    return value


def _rule_names(value: Any) -> tuple[str, ...]:
    return registry.checked_selection(_strings(value))


def _patterns(lines: tuple[str, ...]) -> Patterns:
    patterns = Patterns(lines)
    patterns.match("probe")  # So that a bad pattern fails here, where its setting is known.
    return patterns


def _strings(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"expected a list of strings, got {value!r}")
    return tuple(items)


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a table, got {value!r}")
    if TAG in value:
        raise ValueError(f"`{TAG}` is not a name")
    return value


def _count(value: Any) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"expected a whole number above 0, got {value!r}")
    return value


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise ValueError(f"expected a number of seconds above 0, got {value!r}")
    return float(value)


def _interpreter(root: Path, value: Any) -> str:
    name = _path_of("a Python interpreter", value)
    path = root / os.path.expanduser(name)
    return str(path) if "/" in name or path.exists() else name


def _existing_file(root: Path, name: str) -> Path:
    if not (root / name).is_file():
        raise ValueError(f"there is no file `{name}`; write its path in quotes, from the root")
    return (root / name).resolve()
