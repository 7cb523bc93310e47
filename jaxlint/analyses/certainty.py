"""How far the shapes behind an equation can be trusted."""

from __future__ import annotations

from jaxlint.graph import Op
from jaxlint.record import Entry, Guess, Record


def entry_of(record: Record, op: Op) -> Entry:
    return [entry for entry in record.entries if entry.start <= op.event][-1]


def guess_behind(record: Record, op: Op) -> Guess | None:
    """The made-up value, if any, without which this equation might not have run as it did."""
    first_event = entry_of(record, op).start
    for guess in record.guesses:
        region = guess.region
        if first_event <= guess.start <= op.event and (
            region is None
            or any(
                f.path == region.path and region.line <= f.line <= region.end_line
                for f in op.frames
            )
        ):
            return guess
    return None
