"""How far the shapes behind an equation can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

from jaxlint.graph import Op
from jaxlint.record import Entry, Frame, Guess, Record


@dataclass(frozen=True)
class Moment:
    """A point in a run that is no equation: how many events came before it, and the stack."""

    event: int
    frames: tuple[Frame, ...]
    # The position of its entry. Entries with no events between them cannot be told apart by those.
    entry: int | None = None


def entry_of(record: Record, op: Op | Moment) -> Entry:
    if isinstance(op, Moment) and op.entry is not None:
        return record.entries[op.entry]
    return [entry for entry in record.entries if entry.start <= op.event][-1]


def guess_behind(record: Record, op: Op | Moment) -> Guess | None:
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
