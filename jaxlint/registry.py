"""Find the rules: each package under `jaxlint_rules`, and those that other packages offer."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import jaxlint_rules
from jaxlint.errors import JaxlintError, unknown
from jaxlint.shared.names import canonical_name

if TYPE_CHECKING:
    from jaxlint.rule import Rule

ENTRY_POINT_GROUP = "jaxlint.rules"
CATEGORIES = ("memory", "correctness", "speed")

# Reported by the engine itself. They can be ignored like any rule, and need no selecting.
SYNTAX_ERROR = "syntax-error"
UNCHECKED = "unchecked"
UNUSED_SUPPRESSION = "unused-suppression"
ENGINE_RULES = {
    SYNTAX_ERROR: "The file does not parse, so nothing else in it was checked",
    UNCHECKED: "JAX work that a real run would do was not traced",
    UNUSED_SUPPRESSION: "A `# jaxlint: ignore` comment is on traced code, and hides nothing",
}


def rule_names() -> tuple[str, ...]:
    """Known from the folders alone, so that settings are checked before any rule is imported."""
    return tuple(sorted(rule_packages()))


@functools.cache
def rule_packages() -> dict[str, str]:
    """The name of each rule's package."""
    home = jaxlint_rules.__path__[0]
    folders = (n for n in os.listdir(home) if os.path.isfile(f"{home}/{n}/__init__.py"))
    found = {canonical_name(name): f"jaxlint_rules.{name}" for name in folders}
    for name, package in _offered():
        if name in found or name in ENGINE_RULES or name in CATEGORIES:
            raise JaxlintError(f"`{package}` offers a rule named `{name}`, which is taken")
        found[name] = package
    return found


@functools.cache
def has_outside_rules() -> bool:
    return any(not name.startswith("jaxlint_rules.") for name in rule_packages().values())


@functools.cache
def rule_folders() -> dict[str, str]:
    folders = {}
    for name, package in rule_packages().items():
        if package.startswith("jaxlint_rules."):
            folders[name] = os.path.join(jaxlint_rules.__path__[0], package.partition(".")[2])
        else:
            load_rule(name)
            folders[name] = os.path.dirname(sys.modules[package].__file__ or "")
    return folders


@functools.cache
def load_rule(name: str) -> Rule:
    package = rule_packages()[name]
    try:
        rule: Rule = importlib.import_module(package).RULE
        if rule.name != name:
            raise ValueError(f"its `RULE` is named `{rule.name}`")
    except Exception as error:
        raise JaxlintError(f"cannot load the rule `{name}` from `{package}`: {error}") from error
    return rule


@functools.cache
def rules_with(field: str) -> tuple[str, ...]:
    """Those that may set an optional field of `Rule`.

    jaxlint's own are not imported to find out, since that is most of the cost of a short run.
    """
    return tuple(
        name
        for name in rule_names()
        if not rule_packages()[name].startswith("jaxlint_rules.")
        or f"{field}=".encode() in Path(rule_folders()[name], "__init__.py").read_bytes()
    )


def summary_of(name: str) -> str:
    return ENGINE_RULES.get(name) or load_rule(name).summary


def page_path(name: str) -> Path | None:
    path = Path(rule_folders()[name], "README.md") if name in rule_folders() else None
    return path if path and path.is_file() else None


def rule_page(name: str) -> str:
    if name == UNCHECKED:
        from jaxlint.shared import stop_kinds

        return stop_kinds.overview(summary_of(name))
    path = page_path(name)
    return path.read_text(encoding="utf-8") if path else f"# {name}\n\n{summary_of(name)}.\n"


def checked_names(names: Iterable[str], also: Iterable[str] = ENGINE_RULES) -> tuple[str, ...]:
    known = (*rule_names(), *also)
    checked = tuple(map(canonical_name, names))
    for name in checked:
        if name not in known:
            raise JaxlintError(unknown("rule", name, known))
    return checked


def checked_selection(names: Iterable[str]) -> tuple[str, ...]:
    return checked_names(names, also=(*ENGINE_RULES, *CATEGORIES))


def _offered() -> list[tuple[str, str]]:
    # Importing `importlib.metadata` takes as long as the rest of a cached run.
    if not any(map(_mentions_the_group, sys.path)):
        return []
    from importlib.metadata import entry_points

    return [(canonical_name(e.name), e.module) for e in entry_points(group=ENTRY_POINT_GROUP)]


def _mentions_the_group(folder: str) -> bool:
    is_readable = os.path.isdir(folder) and os.access(folder, os.R_OK)
    for name in os.listdir(folder) if is_readable else ():
        if name.endswith((".dist-info", ".egg-info")):
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    if f"[{ENTRY_POINT_GROUP}]".encode() in file.read():
                        return True
            except OSError:
                continue
    return False
