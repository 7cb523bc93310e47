"""Find the rules: one for each package under `jaxlint_rules`."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import jaxlint_rules
from jaxlint.errors import JaxlintError, unknown
from jaxlint.source.directives import canonical_name

if TYPE_CHECKING:
    from jaxlint.rule import Rule

# Reported by the engine itself. It can be ignored like any rule, and needs no selecting.
SYNTAX_ERROR = "syntax-error"


@functools.cache
def rule_names() -> tuple[str, ...]:
    """Known from the folders alone, so that settings are checked before any rule is imported."""
    packages = pkgutil.iter_modules(jaxlint_rules.__path__)
    return tuple(sorted(canonical_name(package.name) for package in packages if package.ispkg))


def load_rule(name: str) -> Rule:
    rule: Rule = importlib.import_module(f"jaxlint_rules.{name.replace('-', '_')}").RULE
    return rule


def rule_page(name: str) -> str:
    if name == SYNTAX_ERROR:
        return f"# {name}\n\nThe file does not parse, so nothing else in it was checked.\n"
    folder = Path(jaxlint_rules.__file__).parent / name.replace("-", "_")
    return (folder / "README.md").read_text(encoding="utf-8")


def checked_names(names: Iterable[str], also: Iterable[str] = (SYNTAX_ERROR,)) -> tuple[str, ...]:
    known = (*rule_names(), *also)
    checked = tuple(map(canonical_name, names))
    for name in checked:
        if name not in known:
            raise JaxlintError(unknown("rule", name, known))
    return checked
