"""`jaxlint explain RULE`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from jaxlint import registry


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("jaxlint explain", description="Show a rule's page.")
    parser.add_argument("rule")
    (name,) = registry.checked_names([parser.parse_args(arguments).rule])
    print(registry.rule_page(name), end="")
    return 0
