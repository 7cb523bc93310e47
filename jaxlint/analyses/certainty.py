"""How far the shapes behind an equation can be trusted."""

from __future__ import annotations

from jaxlint.graph import Graph, Moment, Op
from jaxlint.shared.record import Entry, Guess, Record


def entry_of(record: Record, op: Op | Moment) -> Entry:
    if isinstance(op, Moment) and op.entry is not None:
        return record.entries[op.entry]
    return [entry for entry in record.entries if entry.start <= op.event][-1]


def guess_behind(record: Record, op: Op | Moment) -> Guess | None:
    """The made-up value, if any, without which this equation might not have run as it did."""
    earlier = (guess for guess in record.guesses if guess.start <= op.event)
    return next((guess for guess in earlier if guess.start >= entry_of(record, op).start), None)


def guess_before_new_work(graph: Graph) -> Guess | None:
    """One after which a program of the project's, or a gradient, is traced for the first time."""
    sizes = [guess for guess in graph.record.guesses if guess.is_a_size]
    seen = set()
    for event in graph.events if sizes else ():
        is_users = event.program and not event.program.defined_by_jax
        if (is_users or event.backward) and (event.frames, event.program) not in seen:
            seen.add((event.frames, event.program))
            start = entry_of(graph.record, event).start
            if guess := next((g for g in sizes if start <= g.start <= event.event), None):
                return guess
    return None
