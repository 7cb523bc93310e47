"""Run a job again with other choices, for as long as that may check more, and merge the runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from jaxlint.runner.launches import Launches
from jaxlint.shared.record import Frame, Job, Outcome, Record, Stop, choices

MOST_RUNS = 8


class _Attempt(NamedTuple):
    chosen: tuple[str, ...]
    outcome: Outcome


class Attempts:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._launches = Launches(job)
        self._kept: list[_Attempt] = []
        self._tried: set[frozenset[str]] = set()
        self._outcomes: list[Outcome] = []

    def add(self, outcome: Outcome) -> Outcome | None:
        """The outcome to report, or None if `job` has changed and is to run again."""
        chosen = self.job.choices
        self._tried.add(frozenset(chosen))
        self._outcomes.append(outcome)
        self._kept.append(_Attempt(chosen, outcome))
        # Each further run would take as long.
        if len(self._tried) < MOST_RUNS and not outcome.out_of_time:
            for attempt, more in self._next_choices():
                if frozenset((*attempt.chosen, *more)) not in self._tried:
                    if any(map(choices.replaces_the_run, more)):
                        self._kept.remove(attempt)
                    self.job = dataclasses.replace(self.job, choices=(*attempt.chosen, *more))
                    return None
        if job := self._launches.next_job(self._merged()):
            self.job, self._kept, self._tried = job, [], set()
            return None
        documents = Outcome(dependencies=tuple(self._launches.dependencies.signatures.items()))
        self._launches.best.depend_on_all_of([*self._outcomes, documents])
        return self._launches.best

    def _next_choices(self) -> Iterator[tuple[_Attempt, list[str]]]:
        for attempt in self._kept:
            outcome, record = attempt.outcome, attempt.outcome.record
            if record is None:
                continue
            yield attempt, [choices.compute(g.at) for g in record.guesses if g.is_computable]
            yield attempt, [outcome.retry_with] if outcome.retry_with else []
            stops = (stop for stop in self._passed_over(record) if stop.kind == "made-up-value")
            sides = [stop.left for stop in stops if stop.left and self.job.explores]
            # Together if that works, since one may end the run before the next is reached.
            yield attempt, list(map(choices.enter, sides))
            yield from ((attempt, [choices.enter(side)]) for side in sides)

    def _passed_over(self, record: Record) -> tuple[Stop, ...]:
        records = (attempt.outcome.record for attempt in self._kept)
        taken: set[Frame | None] = {way for other in records if other for way in other.ways_taken}
        return tuple(stop for stop in record.passed_over if stop.left not in taken)

    def _merged(self) -> Outcome:
        outcomes = [attempt.outcome for attempt in self._kept]
        best = max(outcomes, key=_progress)
        if len(self._tried) == 1 or best.record is None:
            return best
        first, *others = (
            dataclasses.replace(record, passed_over=self._passed_over(record))
            for record in (best.record, *(o.record for o in outcomes if o is not best))
            if record
        )
        recordings = tuple(text for outcome in (best, *outcomes) for text in outcome.recordings)
        return dataclasses.replace(
            best, record=first, other_ways=tuple(others), recordings=recordings
        )


def _progress(outcome: Outcome) -> tuple[int, int]:
    if outcome.record is None:
        return (-1, 0)
    finished = sum(entry.stop is None for entry in outcome.record.entries)
    return finished, len(outcome.record.events.equations)
