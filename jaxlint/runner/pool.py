"""Run jobs in one interpreter, again where a first attempt shows how to get further."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence

from jaxlint.record import Job, Outcome
from jaxlint.runner.server import Server, ServerLost

MOST_WORKERS = 8
MOST_FLIPPED_BRANCHES = 4
# Enough to keep the workers busy, and too few to fill a pipe.
JOBS_AHEAD = 16

_Environment = frozenset[tuple[str, str]]


class Pool:
    def __init__(self, python: str, while_starting: Callable[[], None] = lambda: None) -> None:
        self._python, self._while_starting = python, while_starting
        self._queues: defaultdict[_Environment, deque[Job]] = defaultdict(deque)
        self._first_attempts: dict[str, Outcome] = {}
        self.self_test_failure: str | None = None

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        """Yield each job's outcome as it becomes known."""
        # Those that need no framework go first, and run while the server imports one.
        self._queues[frozenset()].extend(sorted(jobs, key=lambda job: job.preload))
        while environment := next(([e] for e, queue in self._queues.items() if queue), None):
            yield from self._run_server(environment[0])

    def _run_server(self, environment: _Environment) -> Iterator[tuple[Job, Outcome]]:
        queue, dry = self._queues[environment], self.self_test_failure is None
        workers = min(MOST_WORKERS, _processor_count())
        with contextlib.closing(Server(self._python, dict(environment), workers, dry)) as server:
            self._while_starting()
            if failure := server.wait_until_ready():
                self.self_test_failure = failure  # Its JAX is half patched, so start another.
                return
            running: dict[int, Job] = {}
            submitted = 0
            while queue or running:
                while queue and len(running) < workers + JOBS_AHEAD:
                    running[submitted] = job = queue.popleft()
                    server.submit(job)
                    submitted += 1
                try:
                    number, outcome = server.next_outcome()
                except ServerLost as error:
                    lost = list(running.values())
                    queue.extend(lost[workers:])
                    for job in lost[:workers]:
                        yield job, Outcome(failure=f"jaxlint's worker was lost ({error})")
                    return
                job = running.pop(number)
                if final := self._settle(job, outcome, environment):
                    yield job, final

    def _settle(self, job: Job, outcome: Outcome, environment: _Environment) -> Outcome | None:
        """The outcome to report, or None if the job has been queued again."""
        if outcome.needs_environment:
            wanted = frozenset((dict(environment) | outcome.needs_environment).items())
            if {name for name, _ in wanted} == {name for name, _ in environment}:
                names = ", ".join(outcome.needs_environment)
                return Outcome(failure=f"it sets {names} to a different value on each run")
            self._queues[wanted].append(job)
            return None
        if outcome.suspect_branch and len(job.flipped) < MOST_FLIPPED_BRANCHES:
            self._first_attempts.setdefault(job.path, outcome)
            flipped = (*job.flipped, outcome.suspect_branch)
            self._queues[environment].append(dataclasses.replace(job, flipped=flipped))
            return None
        return max(self._first_attempts.pop(job.path, outcome), outcome, key=_progress)


def _progress(outcome: Outcome) -> tuple[int, int]:
    if outcome.record is None:
        return (-1, 0)
    finished = sum(entry.stop is None for entry in outcome.record.entries)
    return finished, len(outcome.record.events.equations)


def _processor_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
