"""Choose other ways to start a script that stopped for want of arguments or devices."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator
from pathlib import Path

from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.limits import MOST_DEVICES
from jaxlint.shared.record import Differentiation, Job, Launch, Outcome, Stop

MOST_COMMANDS = 4
USUAL_DEVICE_COUNTS = (2, 4, 8)
_LACKS_ARGUMENTS = ("missing-arguments", "early-exit")
# A default such as `--data ""` leads to these.
_MAY_LACK_ARGUMENTS = (*_LACKS_ARGUMENTS, "error", "exit", "missing-data")


class Launches:
    """Of the outcomes that it is given, `best` got furthest."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._launch = self._best_launch = Launch(job.arguments)
        contents = {path: text.encode("latin-1") for path, text in job.contents.items()}
        self.dependencies = Dependencies(contents)
        self._latest = self.best = Outcome()
        self._launches = self._worth_trying()

    def next_job(self, outcome: Outcome) -> Job | None:
        """`outcome` is that of the job that was given last."""
        is_first = self._launch == Launch(self._job.arguments)
        if outcome.record and not is_first:
            for record in (outcome.record, *outcome.other_ways):
                record.launch = self._launch
        self._latest = outcome
        if is_first or _progress(outcome) > _progress(self.best):
            self.best, self._best_launch = outcome, self._launch
        launch = next(self._launches, None) if self._job.explores else None
        self._launch = launch or self._launch
        return self._job.launched(launch) if launch else None

    def _worth_trying(self) -> Iterator[Launch]:
        job = self._job
        yield from self._with_more_devices(self._launch)
        if not (job.finds_arguments and _may_lack_arguments(self._latest)):
            return
        from jaxlint.runner.launch_commands import commands_for  # Few scripts need it.

        commands = commands_for(Path(job.path), Path(job.root), self.dependencies)
        for command in [command for command in commands if command.arguments][:MOST_COMMANDS]:
            yield (launch := Launch(command.arguments, command.source, self._best_launch.devices))
            yield from self._with_more_devices(launch)
            stop = _stop_of(self._latest)
            # The project's other commands would only want other files there.
            has_no_data = stop and stop.kind == "missing-data" and self.best is self._latest
            if has_no_data or not _may_lack_arguments(self._latest):
                return

    def _with_more_devices(self, launch: Launch) -> Iterator[Launch]:
        """The fewest that the script accepts. A peak is for one count, which the user gives."""
        stop = _stop_of(self._latest)
        if self._job.devices or self._job.variation or not stop or stop.kind != "too-few-devices":
            return
        shapes = re.findall(r"[(\[]([\d, -]+)[)\]]", stop.cause)
        sizes = [[int(n) for n in re.findall(r"(?<![-\d])[1-9]\d*", shape)] for shape in shapes]
        named = [count for count in map(math.prod, sizes) if 1 < count <= MOST_DEVICES]
        for count in dict.fromkeys([*named[:1], *USUAL_DEVICE_COUNTS]):
            yield dataclasses.replace(launch, devices=count)
            if not (stop := _stop_of(self._latest)) or stop.kind != "too-few-devices":
                return


def _stop_of(outcome: Outcome) -> Stop | None:
    return outcome.record.entries[0].stop if outcome.record and outcome.record.entries else None


def _work_of_script(outcome: Outcome) -> tuple[bool, int]:
    """Whether a gradient was taken, and how many operations came before the file's targets."""
    record = outcome.record
    assert record is not None
    end = record.entries[1].start if record.entries[1:] else None
    events = record.events.equations[:end]
    has_gradient = any(isinstance(call, Differentiation) for call in record.calls)
    return has_gradient and bool(events), len(events)


def _may_lack_arguments(outcome: Outcome) -> bool:
    if outcome.record is None:
        return False
    (has_gradient, operations), stop = _work_of_script(outcome), _stop_of(outcome)
    if stop and stop.kind == "missing-arguments":
        return True
    gave_up = any(other.kind == "early-exit" for other in outcome.record.passed_over)
    return not has_gradient and (
        stop.kind in _MAY_LACK_ARGUMENTS if stop else gave_up or not operations
    )


def _progress(outcome: Outcome) -> tuple[int, ...]:
    if outcome.record is None:
        return ()
    (has_gradient, operations), stop = _work_of_script(outcome), _stop_of(outcome)
    has_started = stop.kind not in _LACKS_ARGUMENTS if stop else operations > 0
    has_devices = not stop or stop.kind != "too-few-devices"
    return has_gradient, not stop and operations > 0, has_started, operations, has_devices
