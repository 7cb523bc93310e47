"""Run jobs on warm fork servers, again where a first attempt shows how to get further."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence

from jaxlint import record
from jaxlint.runner.server import Server, ServerLost

MOST_WORKERS = 8
# Each holds a JAX in memory.
MOST_IDLE_SERVERS = 3
MOST_FLIPPED_BRANCHES = 4
# Enough to keep the workers busy, and too few to fill a pipe.
JOBS_AHEAD = 16

_Environment = frozenset[tuple[str, str]]


class Cancelled(BaseException):
    """The result is no longer wanted. Not an `Exception`, so that it passes for no failure."""


class Workers:
    """One thread uses it, and another may cancel. A run may begin while another is under way."""

    def __init__(self) -> None:
        self.width = min(MOST_WORKERS, _processor_count())
        # By interpreter, why the dry run does not work in it.
        self.self_test_failures: dict[str, str] = {}
        # While this is set, runs raise `Cancelled`.
        self.cancelled = threading.Event()
        self._servers: dict[tuple[str, _Environment], Server] = {}

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def cancel(self) -> None:
        self.cancelled.set()
        for server in list(self._servers.values()):
            server.abandon(server.unfinished)

    def start(self, python: str, environment: _Environment = frozenset()) -> Server:
        """Returns at once, and JAX is imported meanwhile."""
        server = self._servers.pop((python, environment), None)
        if server is not None and not server.is_usable():
            server.close()
            server = None
        idle = [key for key, other in self._servers.items() if not other.users]
        for key in idle[: 1 - MOST_IDLE_SERVERS]:
            self._servers.pop(key).close()
        dry = python not in self.self_test_failures
        server = server or Server(python, dict(environment), self.width, dry)
        self._servers[python, environment] = server
        return server

    def ready(self, python: str, environment: _Environment = frozenset()) -> Server:
        server = self.start(python, environment)
        if failure := server.wait_until_ready():
            self.self_test_failures[python] = failure
            # Its JAX is half patched, so start another.
            self._servers.pop((python, environment)).close()
            return self.ready(python, environment)
        return server

    def run(
        self, python: str, jobs: Sequence[record.Job]
    ) -> Generator[tuple[int, record.Outcome], None, None]:
        """Yield each job's position and outcome, as it becomes known.

        JAX's import starts at once, and goes on while the caller does other things.
        """
        if jobs:
            environment = frozenset(jobs[0].environment.items())
            if (python, environment) not in self._servers:
                self.start(python, environment)
        return _Batch(self, python, jobs).run()

    def run_all(self, python: str, jobs: Sequence[record.Job]) -> list[record.Outcome]:
        """The outcomes in the order of the jobs."""
        outcomes = dict(self.run(python, jobs))
        return [outcomes[position] for position in range(len(jobs))]

    def rerun(
        self, python: str, job: record.Job, variations: Sequence[record.Variation]
    ) -> list[record.Record | None]:
        jobs = list(map(job.varied, variations))
        return [outcome.record for outcome in self.run_all(python, jobs)]


class _Batch:
    def __init__(self, workers: Workers, python: str, jobs: Sequence[record.Job]) -> None:
        self._workers, self._python, self._jobs = workers, python, list(jobs)
        self._queues: defaultdict[_Environment, deque[int]] = defaultdict(deque)
        self._first_attempts: dict[int, record.Outcome] = {}
        # Those that need no framework go first, and run while the server imports one.
        for position in sorted(range(len(jobs)), key=lambda position: jobs[position].preload):
            self._queues[frozenset(jobs[position].environment.items())].append(position)

    def run(self) -> Generator[tuple[int, record.Outcome], None, None]:
        while waiting := [environment for environment, queue in self._queues.items() if queue]:
            server = self._workers.ready(self._python, waiting[0])
            running: dict[int, int] = {}
            server.users += 1
            try:
                yield from self._run_on(server, waiting[0], running)
            finally:
                server.users -= 1
                server.abandon(running)

    def _run_on(
        self, server: Server, environment: _Environment, running: dict[int, int]
    ) -> Iterator[tuple[int, record.Outcome]]:
        queue, width = self._queues[environment], self._workers.width
        while queue or running:
            while queue and len(running) < width + JOBS_AHEAD:
                position = queue.popleft()
                running[server.submit(self._jobs[position])] = position
            try:
                self._stop_if_cancelled()
                number, outcome = server.next_outcome(running)
                self._stop_if_cancelled()
            except ServerLost as error:
                lost = list(running.values())
                queue.extend(lost[width:])
                for position in lost[:width]:
                    yield position, record.Outcome(failure=f"jaxlint's worker was lost ({error})")
                return
            position = running.pop(number)
            if final := self._settle(position, outcome, environment):
                yield position, final

    def _stop_if_cancelled(self) -> None:
        if self._workers.cancelled.is_set():
            raise Cancelled

    def _settle(
        self, position: int, outcome: record.Outcome, environment: _Environment
    ) -> record.Outcome | None:
        """The outcome to report, or None if the job has been queued again."""
        job = self._jobs[position]
        if outcome.needs_environment:
            wanted = frozenset((dict(environment) | outcome.needs_environment).items())
            if {name for name, _ in wanted} == {name for name, _ in environment}:
                names = ", ".join(outcome.needs_environment)
                return record.Outcome(failure=f"it sets {names} to a different value on each run")
            self._queues[wanted].append(position)
            return None
        if outcome.suspect_branch and len(job.flipped) < MOST_FLIPPED_BRANCHES:
            self._first_attempts.setdefault(position, outcome)
            flipped = (*job.flipped, outcome.suspect_branch)
            self._jobs[position] = dataclasses.replace(job, flipped=flipped)
            self._queues[environment].append(position)
            return None
        first = self._first_attempts.pop(position, outcome)
        best = max(first, outcome, key=_progress)
        both = (
            None
            if first.inputs is None or outcome.inputs is None
            else first.inputs + outcome.inputs
        )
        return dataclasses.replace(best, inputs=both and tuple(dict.fromkeys(both)))


def _progress(outcome: record.Outcome) -> tuple[int, int]:
    if outcome.record is None:
        return (-1, 0)
    finished = sum(entry.stop is None for entry in outcome.record.entries)
    return finished, len(outcome.record.events.equations)


def _processor_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
