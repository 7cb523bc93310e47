"""What to do about each kind, where nothing can be tried."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

MOST_NAMES = 5


class Remedy(NamedTuple):
    help: str
    facts: dict[str, Any]


CHECKPOINT_BLOCKS = Remedy(
    "checkpoint each block or layer instead, or give it a `policy`", {"kind": "whole"}
)


def for_missing_names(missing: Sequence[str], occurring: Sequence[str]) -> Remedy:
    nearest = difflib.get_close_matches(missing[0], occurring, n=1) or occurring[:MOST_NAMES]
    advice = "name the values with `jax.ad_checkpoint.checkpoint_name`"
    if nearest:
        advice = f"use a name that occurs, such as {listed(nearest)}"
    facts = {"kind": "missing-names", "missing": list(missing), "occurring": list(occurring)}
    return Remedy(advice, facts)


def listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
