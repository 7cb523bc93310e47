"""The fork server: import JAX once, then fork a child for each job and hold it to its limits.

Each line of standard input is a job, or the number of one to give up. The first line of standard
output says whether JAX is usable; each later one names a finished job, by its position, and the
file with its outcome. No project code runs in this process.
"""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import json
import os
import select
import shutil
import signal
import sys
import time
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, TextIO

from ...shared.places import is_installed
from ...shared.record import Job, decode
from .confinement import macos
from .limits import ASK_TO_STOP, FORCE_TO_STOP, past_limit

if TYPE_CHECKING:
    from ..compiler.process import CompilerProcess

POLL_SECONDS = 0.05
# What a child that is past a limit gets in which to write down what it has.
GRACE_SECONDS = 5.0
SPARE_BYTES = 512 << 20
# One that has not begun to by then is stuck in native code.
SECONDS_TO_ANSWER = 1.0
GIVEN_UP = "its result was no longer wanted"


@dataclass
class Child:
    number: int
    job: Job
    pid: int
    folder: str
    deadline: float
    compiler: CompilerProcess | None
    # When it was asked to stop, and the memory that it could then use.
    asked: tuple[float, int] | None = None
    was_forced: bool = False
    # The cause, and its kind.
    killed_because: tuple[str, str] | None = None


def serve(scratch: str, workers: int, dry: bool) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # A library that prints on import must not garble the replies.
    server = Server(scratch, workers, dry, replies)
    try:
        server.run()
    finally:
        server.kill_children()
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


class Server:
    def __init__(self, scratch: str, workers: int, dry: bool, replies: TextIO) -> None:
        self.dry = dry
        self.scratch = scratch
        self.workers = workers
        self.replies = replies
        self.waiting: deque[tuple[int, Job]] = deque()
        self.received = 0
        self.unread = b""
        # Keyed by a pipe that closes when the child ends, so that `select` can wait for it.
        self.children: dict[int, Child] = {}

    def run(self) -> None:
        try:
            importlib.import_module("jax")
        except Exception as error:
            self.reply(error=f"{type(error).__name__}: {error}")
            return
        from .. import (
            dry_run,  # noqa: F401  Its modules are no dependencies of any one job.
            internals,
            scope,
        )
        from . import dependencies

        # Children inherit the patches, and libraries that are imported for them may call JAX.
        with scope.running(scope.NO_JOB):
            failure = scope.self_test_failure() if self.dry else None
            if self.dry and not failure:
                internals.pretend_every_platform_is_cpu()
            self.reply(
                self_test_failure=failure, dependencies=dependencies.environment_signatures()
            )
            self.take_jobs()

    def take_jobs(self) -> None:
        while True:
            while self.waiting and len(self.children) < self.workers:
                self.start(*self.waiting.popleft())
            timeout = POLL_SECONDS if self.children else None
            ready, _, _ = select.select([0, *self.children], [], [], timeout)
            for descriptor in ready:
                if descriptor != 0:
                    self.finish(descriptor)
                elif not self.read_jobs():
                    return
            for child in self.children.values():
                enforce_limits(child)

    def reply(self, **fields: object) -> None:
        self.replies.write(json.dumps(fields) + "\n")

    def read_jobs(self) -> bool:
        """Queue the jobs that have arrived. False once jaxlint has gone."""
        chunk = os.read(0, 1 << 16)
        *lines, self.unread = (self.unread + chunk).split(b"\n")
        for line in lines:
            if line.isdigit():
                self.give_up(int(line))
            else:
                self.waiting.append((self.received, decode(line, Job)))
                self.received += 1
        return bool(chunk)

    def give_up(self, number: int) -> None:
        for item in [item for item in self.waiting if item[0] == number]:
            self.waiting.remove(item)
            self.reply(job=number, failure=GIVEN_UP)
        for child in self.children.values():
            if child.number == number:
                child.killed_because = (GIVEN_UP, "internal-error")

    def start(self, number: int, job: Job) -> None:
        from .child import run_child

        for module in job.preload:
            preload(module)
        folder = os.path.join(self.scratch, str(number))
        deadline = time.monotonic() + job.time_limit
        ended, held_by_child = os.pipe()
        gc.freeze()  # Keeps the child's collector off the pages that it shares with this process.
        compiler = None
        try:
            os.mkdir(folder)
            if job.variation and job.variation.measure:
                from ..compiler.process import CompilerProcess

                compiler = CompilerProcess(job, folder)
            pid = os.fork()
        except OSError as error:
            if compiler:
                compiler.close_pipes()
                compiler.end()
            os.close(ended)
            os.close(held_by_child)
            self.reply(job=number, failure=f"its worker could not start ({error.strerror})")
            return
        if pid == 0:
            try:
                for descriptor in (self.replies.fileno(), ended, *self.children):
                    os.close(descriptor)
                run_child(job, folder, self.dry, deadline, compiler.pipes if compiler else None)
            finally:
                os._exit(1)
        os.close(held_by_child)
        if compiler:
            compiler.close_pipes()
        self.children[ended] = Child(number, job, pid, folder, deadline, compiler)

    def finish(self, descriptor: int) -> None:
        child = self.children.pop(descriptor)
        os.close(descriptor)
        # A script can close the pipe and live on. One that has begun to exit keeps its status.
        os.kill(child.pid, signal.SIGKILL)
        _, status = os.waitpid(child.pid, 0)
        if child.compiler:
            child.compiler.end()
        shutil.rmtree(os.path.join(child.folder, "scratch"), ignore_errors=True)
        path = os.path.join(child.folder, "outcome.json")
        if os.path.exists(path) and os.path.getsize(path) > 0:
            self.reply(job=child.number, outcome=path)
        else:
            shutil.rmtree(child.folder, ignore_errors=True)
            cause, kind = child.killed_because or describe_end(status)
            self.reply(job=child.number, failure=cause, kind=kind)

    def kill_children(self) -> None:
        for child in self.children.values():
            os.kill(child.pid, signal.SIGKILL)
            os.waitpid(child.pid, 0)
            if child.compiler:
                child.compiler.end()


def preload(module: str) -> None:
    # If this fails, the child's own import fails too, and reports where.
    with contextlib.suppress(Exception):
        spec = importlib.util.find_spec(module.partition(".")[0])
        # A checkout is project code, and may be edited while this process lives.
        if spec and is_installed(spec.origin or ""):
            dir(importlib.import_module(module))  # This wakes one that loads lazily.


def enforce_limits(child: Child) -> None:
    """Ask a child that is past a limit to write down what it has, then make it, then kill it."""
    now, used, limit = time.monotonic(), resident_bytes(child.pid), child.job.memory_limit
    is_overdue = now > child.deadline
    if child.asked is None and (is_overdue or used > limit):
        child.asked = (now, max(used, limit))
        os.kill(child.pid, ASK_TO_STOP)
    elif child.asked:
        waited, grown = now - child.asked[0], used - child.asked[1]
        if waited > GRACE_SECONDS or (child.was_forced and grown > SPARE_BYTES):
            child.killed_because = child.killed_because or past_limit(child.job, is_overdue)
        elif waited > SECONDS_TO_ANSWER or grown > SPARE_BYTES // 8:
            child.was_forced = True
            os.kill(child.pid, FORCE_TO_STOP)
    if child.killed_because:
        os.kill(child.pid, signal.SIGKILL)


def resident_bytes(pid: int) -> int:
    """Memory in use. A limit on address space would count arrays that are never touched."""
    if sys.platform == "linux":
        with open(f"/proc/{pid}/statm", encoding="ascii") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return macos.resident_bytes(pid) if sys.platform == "darwin" else 0


def describe_end(status: int) -> tuple[str, str]:
    if os.WIFSIGNALED(status):
        number = os.WTERMSIG(status)
        return f"the interpreter crashed ({signal.strsignal(number) or number})", "crash"
    if os.WEXITSTATUS(status) == os.EX_IOERR:
        cause = "its result could not be written; is the disk of the temporary folder full?"
        return cause, "internal-error"
    return f"it ended the interpreter abruptly, with status {os.WEXITSTATUS(status)}", "crash"
