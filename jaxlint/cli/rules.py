"""`jaxlint rules`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from jaxlint import registry
from jaxlint.report import terminal
from jaxlint.units import format_bytes


def run(arguments: Sequence[str]) -> int:
    argparse.ArgumentParser("jaxlint rules", description="List the rules.").parse_args(arguments)
    lines = []
    for rule in map(registry.load_rule, registry.rule_names()):
        facts = [rule.category, "on" if rule.on_by_default else "off"] + [
            f"{name} = {format_bytes(limit.default) if limit.unit == 'bytes' else limit.default}"
            for name, limit in rule.thresholds.items()
        ]
        lines.append([(rule.name, "bold"), (f" ({', '.join(facts)})", "dim")])
        lines.append([(f"    {rule.summary}", "")])
    terminal.write(lines, sys.stdout)
    return 0
