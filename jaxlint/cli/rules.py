"""`jaxlint rules`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxlint import registry
from jaxlint.report import terminal
from jaxlint.rule import Rule, Threshold
from jaxlint.shared.units import format_bytes


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("jaxlint rules", description="List the rules.")
    parser.add_argument("--markdown", action="store_true", help="print the table in docs/rules.md")
    args = parser.parse_args(arguments)
    rules = [registry.load_rule(name) for name in registry.rule_names()]
    if args.markdown:
        print(_table(rules))
        return 0
    lines = []
    for rule in rules:
        facts = [rule.category, "on" if rule.on_by_default else "off"] + [
            f"{name} = {_as_written(limit)}" for name, limit in rule.thresholds.items()
        ]
        lines.append([(rule.name, "bold"), (f" ({', '.join(facts)})", "dim")])
        lines.append([(f"    {rule.summary}", "")])
    terminal.write(lines, sys.stdout)
    return 0


def _as_written(limit: Threshold) -> str:
    return format_bytes(limit.default) if limit.unit == "bytes" else str(limit.default).lower()


def _table(rules: list[Rule]) -> str:
    rows = ["| Rule | Category | Default | Reports |", "|---|---|---|---|"]
    for rule in sorted(rules, key=lambda rule: registry.CATEGORIES.index(rule.category)):
        folder = Path(registry.rule_folders()[rule.name])
        link = f"[{rule.name}](../rules/jaxlint_rules/{folder.name}/README.md)"
        default = "on" if rule.on_by_default else "off"
        rows.append(f"| {link} | {rule.category} | {default} | {rule.summary} |")
    return "\n".join(rows)
