"""Check each key of `[tool.jaxlint]`, and turn it into a setting."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jaxlint import registry
from jaxlint.config.settings import Patterns, Settings
from jaxlint.errors import JaxlintError, unknown
from jaxlint.files import display_path
from jaxlint.shared import accelerators
from jaxlint.shared.libraries import REPLACEABLE
from jaxlint.shared.limits import MOST_DEVICES
from jaxlint.shared.names import canonical_name
from jaxlint.shared.record import TAG
from jaxlint.shared.units import parse_bytes
from jaxlint.source import syntax
from jaxlint.source.directives import check_target

_SYNONYMS = {"interpreter": "python"}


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
        "devices": _device_count,
        "accelerator": accelerators.checked_name,
        "time-limit": _seconds,
        "memory-limit": parse_bytes,
        "sizes": lambda value: {name: _count(size) for name, size in _table(value).items()},
        "scripts": lambda value: {
            _existing_file(root, file): _command_line(line) for file, line in _table(value).items()
        },
        "returns": _returns,
        "stand-ins": _stand_ins,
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
            read = {"bytes": parse_bytes, "count": _count, "switch": _flag}[known[name].unit]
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


def _stand_ins(value: Any) -> dict[str, bool]:
    for name in _table(value):
        if name not in REPLACEABLE:
            raise ValueError(unknown("stand-in", name, REPLACEABLE))
    return {name: _flag(is_used) for name, is_used in value.items()}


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
    patterns.match("any.py")  # So that a bad pattern fails here, where its setting is known.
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


def _device_count(value: Any) -> int:
    if _count(value) > MOST_DEVICES:
        raise ValueError(f"expected at most {MOST_DEVICES}, got {value}")
    return _count(value)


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
