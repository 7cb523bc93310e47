"""`jaxlint explain RULE`, and the same for a kind of stop."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from jaxlint import registry
from jaxlint.shared import stop_kinds


def run(arguments: Sequence[str]) -> int:
    description = "Show the page of a rule, or of a kind of stop."
    parser = argparse.ArgumentParser("jaxlint explain", description=description)
    parser.add_argument("name", metavar="RULE|KIND")
    others = (*registry.ENGINE_RULES, *stop_kinds.KINDS)
    (name,) = registry.checked_names([parser.parse_args(arguments).name], also=others)
    is_rule = name in registry.rule_names() or name in registry.ENGINE_RULES
    print(registry.rule_page(name) if is_rule else stop_kinds.page(name), end="")
    return 0
