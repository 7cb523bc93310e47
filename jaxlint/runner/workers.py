"""Run jobs on warm fork servers, again where a first attempt shows how to get further."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING

from jaxlint.runner.connection import ConnectionLost, WorkerConnection
from jaxlint.shared import record

if TYPE_CHECKING:
    from jaxlint.runner.attempts import Attempts

MOST_WORKERS = 8
# Each holds a JAX in memory.
MOST_IDLE_CONNECTIONS = 3
# Enough to keep the workers busy, and too few to fill a pipe.
JOBS_AHEAD = 16

_Environment = frozenset[tuple[str, str]]


class Cancelled(BaseException):
    """The result is no longer wanted. Not an `Exception`, so that it passes for no failure."""


class Workers:
    """One thread uses it, and another may cancel. A run may begin while another is under way."""

    def __init__(self) -> None:
        self.width = min(MOST_WORKERS, processor_count())
        # By interpreter, why the dry run does not work in it.
        self.self_test_failures: dict[str, str] = {}
        # While this is set, runs raise `Cancelled`.
        self.cancelled = threading.Event()
        self._connections: dict[tuple[str, _Environment], WorkerConnection] = {}

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def cancel(self) -> None:
        self.cancelled.set()
        for connection in list(self._connections.values()):
            connection.abandon(connection.unfinished)

    def start(self, python: str, environment: _Environment = frozenset()) -> WorkerConnection:
        """Returns at once, and JAX is imported meanwhile."""
        connection = self._connections.pop((python, environment), None)
        if connection is not None and not connection.is_usable():
            connection.close()
            connection = None
        idle = [key for key, other in self._connections.items() if not other.users]
        for key in idle[: 1 - MOST_IDLE_CONNECTIONS]:
            self._connections.pop(key).close()
        dry = python not in self.self_test_failures
        connection = connection or WorkerConnection(python, dict(environment), self.width, dry)
        self._connections[python, environment] = connection
        return connection

    def ready(self, python: str, environment: _Environment = frozenset()) -> WorkerConnection:
        connection = self.start(python, environment)
        if failure := connection.wait_until_ready():
            self.self_test_failures[python] = failure
            # Its JAX is half patched, so start another.
            self._connections.pop((python, environment)).close()
            return self.ready(python, environment)
        return connection

    def run(
        self, python: str, jobs: Sequence[record.Job]
    ) -> Generator[tuple[int, record.Outcome], None, None]:
        """Yield each job's position and outcome, as it becomes known.

        JAX's import starts at once, and goes on while the caller does other things.
        """
        if jobs:
            environment = frozenset(jobs[0].environment.items())
            if (python, environment) not in self._connections:
                self.start(python, environment)
        return _Batch(self, python, jobs).run()

    def run_all(self, python: str, jobs: Sequence[record.Job]) -> list[record.Outcome]:
        """The outcomes in the order of the jobs."""
        outcomes = dict(self.run(python, jobs))
        return [outcomes[position] for position in range(len(jobs))]

    def rerun(
        self,
        python: str,
        job: record.Job,
        like: record.Record,
        variations: Sequence[record.Variation],
    ) -> list[record.Record | None]:
        """Run a job under each variation, the way that gave a record."""
        same = dataclasses.replace(job.launched(like.launch), choices=like.choices, explores=False)
        jobs = list(map(same.varied, variations))
        return [outcome.record for outcome in self.run_all(python, jobs)]


class _Batch:
    def __init__(self, workers: Workers, python: str, jobs: Sequence[record.Job]) -> None:
        self._workers, self._python, self._jobs = workers, python, list(jobs)
        self._queues: defaultdict[_Environment, deque[int]] = defaultdict(deque)
        self._attempts: dict[int, Attempts] = {}
        # Those that need no framework go first, and run while the fork server imports one.
        order = sorted(range(len(jobs)), key=lambda position: jobs[position].preload)
        if len(jobs) > JOBS_AHEAD:  # Scripts take longest, and one must not be left to the end.
            order.sort(key=lambda position: not jobs[position].as_script)
        for position in order:
            self._queues[frozenset(jobs[position].environment.items())].append(position)

    def run(self) -> Generator[tuple[int, record.Outcome], None, None]:
        while waiting := [environment for environment, queue in self._queues.items() if queue]:
            connection = self._workers.ready(self._python, waiting[0])
            running: dict[int, int] = {}
            connection.users += 1
            try:
                yield from self._run_on(connection, waiting[0], running)
            finally:
                connection.users -= 1
                connection.abandon(running)

    def _run_on(
        self, connection: WorkerConnection, environment: _Environment, running: dict[int, int]
    ) -> Iterator[tuple[int, record.Outcome]]:
        queue, width = self._queues[environment], self._workers.width
        while queue or running:
            while queue and len(running) < width + JOBS_AHEAD:
                position = queue.popleft()
                running[connection.submit(self._jobs[position])] = position
            try:
                self._stop_if_cancelled()
                number, outcome = connection.next_outcome(running)
                self._stop_if_cancelled()
            except ConnectionLost as error:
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
        if outcome.needs_environment:
            wanted = frozenset((dict(environment) | outcome.needs_environment).items())
            if {name for name, _ in wanted} == {name for name, _ in environment}:
                names = ", ".join(outcome.needs_environment)
                return record.Outcome(failure=f"it sets {names} to a different value on each run")
            self._queues[wanted].append(position)
            return None
        from jaxlint.runner.attempts import Attempts  # After the worker has been started.

        attempts = self._attempts.setdefault(position, Attempts(self._jobs[position]))
        final = attempts.add(outcome)
        if final is None:
            self._jobs[position] = attempts.job
            # It may need yet more runs, one after another, so it must not be left to the end.
            self._queues[environment].appendleft(position)
        else:
            del self._attempts[position]
        return final


def processor_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
