"""The budget that a card gives, and what a user should know about a figure that is held to it."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence

from jaxlint.memory.footprints import Footprint
from jaxlint.shared import accelerators
from jaxlint.shared.record import Allocator, Record
from jaxlint.shared.units import format_bytes

# CUDA's context and the libraries need the rest.
LARGEST_FRACTION = 0.95
_GET_THE_PLUGIN = 'install jaxlint with its `gpu` extra, as in `pip install ".[gpu]"`'


def budget_of(record: Record | None, given: int | None) -> int | None:
    """With none given, what JAX may use of the card that was named."""
    allocators = record.observed(Allocator) if record else ()
    return given or next((allocator.limit for allocator in allocators), None)


def notes_on(record: Record, found: Sequence[Footprint], budget: int | None) -> Iterator[str]:
    known = [footprint for footprint in found if footprint.certain]
    total = max((footprint.total for footprint in known), default=0)
    for allocator in record.observed(Allocator):
        if budget == allocator.limit:
            yield from _on_fraction(allocator, total)
    compiled = [(footprint, footprint.compiled) for footprint in known if footprint.compiled]
    for footprint, account in compiled:
        plain = footprint.total + account.rematerialised
        if budget and total <= budget < plain:
            yield (
                f"`{footprint.name}` fits only because XLA recomputes some values by itself, "
                f"which costs time: as written it needs {format_bytes(plain)}"
            )
            break
    if reason := next((a.why_not_exact for _, a in compiled if a.why_not_exact), None):
        yield f"this is an estimate, because {reason}{_remedy(reason)}"


def _on_fraction(allocator: Allocator, total: int) -> Iterator[str]:
    name = accelerators.title(allocator.accelerator)
    memory = accelerators.CARDS[allocator.accelerator].memory
    share = f"{allocator.fraction:.0%} of the {name}'s {format_bytes(memory)}"
    yield f"the budget is what JAX may use: {share}"
    needed = math.ceil(100 * total / memory) / 100
    if total > allocator.limit and needed <= LARGEST_FRACTION:
        yield f"it would fit with {accelerators.FRACTION_VARIABLE}={needed:.2f} or more"


def _remedy(reason: str) -> str:
    if reason != accelerators.NO_PLUGIN:
        return ""
    where = "" if sys.platform == "linux" else " on Linux, which needs no GPU either"
    return f". For the card's own compiler, {_GET_THE_PLUGIN}{where}"
