"""jaxlint's end of one fork server."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxlint.errors import JaxlintError
from jaxlint.shared import record
from jaxlint.shared.dependencies import Dependencies

# JAX imports slowly from a network drive.
SECONDS_TO_START = 120
_BOOT = Path(__file__).parent.parent / "worker" / "boot.py"
_ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "JAX_PLATFORM_NAME": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    # The few values that are computed cost far more to compile than to run.
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "true",
    "JAX_TRACEBACK_FILTERING": "off",
    "HYDRA_FULL_ERROR": "1",
    "MPLBACKEND": "agg",
    # The order of a set can decide what a script does.
    "PYTHONHASHSEED": "0",
    # Threads started on import would not survive a fork.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # On macOS, nor would Accelerate's; and Objective-C would end a child that first uses a class.
    "VECLIB_MAXIMUM_THREADS": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}


class ConnectionLost(Exception):
    """The fork server ended while it had jobs."""


class WorkerConnection:
    """Starts its fork server at once, so that JAX is imported while the caller goes on."""

    def __init__(self, python: str, settings: Mapping[str, str], workers: int, dry: bool) -> None:
        self.python = python
        # Runs that are under way on it.
        self.users = 0
        self._greeting: dict[str, Any] | None = None
        self._was_killed = False
        self._sending, self._submitted, self._is_lost = threading.Lock(), 0, False
        self._unfinished: set[int] = set()
        self._roots: dict[int, str] = {}
        self._replies: dict[int, dict[str, Any]] = {}
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="jaxlint-")).resolve()
            self._log = self._scratch.joinpath("server.log").open("w+b")
        except OSError as error:
            raise JaxlintError(f"cannot make a scratch folder: {error}") from error
        mode = "dry" if dry else "fallback"
        try:
            self._process = subprocess.Popen(
                [python, str(_BOOT), str(self._scratch), str(workers), mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                cwd=self._scratch,
                env=_environment(settings),
                # Out of Ctrl-C's reach: it stops, and cleans up, when its input closes.
                start_new_session=True,
            )
        except OSError as error:
            self._remove_scratch()
            raise JaxlintError(f"cannot start {python}: {error.strerror}") from error

    def wait_until_ready(self) -> str | None:
        """Returns why the self-test failed, if it did."""
        if self._greeting is None:
            self._greeting = self._greet()
        if "lost" in self._greeting:
            raise JaxlintError(f"{self.python} did not start: {self._greeting['lost']}")
        if "error" in self._greeting:
            raise JaxlintError(
                f"{self.python} has no usable JAX ({self._greeting['error']}). Install JAX there, "
                "or name the project's interpreter with --python or `python` in [tool.jaxlint]"
            )
        failure: str | None = self._greeting["self_test_failure"]
        return failure

    def _greet(self) -> dict[str, Any]:
        timer = threading.Timer(SECONDS_TO_START, self._kill)
        timer.start()
        try:
            return self._reply()
        except ConnectionLost as error:
            is_late = self._was_killed
            return {"lost": f"it gave no answer in {SECONDS_TO_START} s" if is_late else str(error)}
        finally:
            timer.cancel()

    def _kill(self) -> None:
        """With whatever a wrapper script has started."""
        self._was_killed = True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def is_usable(self) -> bool:
        """False once it has ended, or the packages that it imported have been replaced."""
        if self._is_lost or self._process.poll() is not None:
            return False
        now = Dependencies()
        return bool(self.users) or all(now.note(name) == then for name, then in self._dependencies)

    @property
    def unfinished(self) -> list[int]:
        return list(self._unfinished)

    def submit(self, job: record.Job) -> int:
        """Returns the job's number."""
        with self._sending:
            number, self._submitted = self._submitted, self._submitted + 1
            self._unfinished.add(number)
            self._roots[number] = job.root
            self._send(record.encode(job))
        return number

    def abandon(self, numbers: Iterable[int]) -> None:
        with self._sending:
            for number in numbers:
                self._send(str(number))

    def next_outcome(self, numbers: Collection[int]) -> tuple[int, record.Outcome]:
        """Wait for one of these jobs to end."""
        while (number := next((n for n in numbers if n in self._replies), None)) is None:
            reply = self._reply()
            self._unfinished.discard(reply["job"])
            self._replies[reply["job"]] = reply
        reply, root = self._replies.pop(number), self._roots.pop(number)
        if "failure" in reply:
            kind = reply.get("kind", record.Outcome.failure_kind)
            return number, record.Outcome(failure=reply["failure"], failure_kind=kind)
        path = Path(reply["outcome"])
        try:
            # The second line, if the worker lived to finish one, has what ran at guessed shapes.
            first, *others = path.read_bytes().split(b"\n")
            shutil.rmtree(path.parent, ignore_errors=True)
            outcome = record.decode(first, record.Outcome, root)
            if len(others) > 1:
                guessed = record.decode(others[0], record.Outcome, root)
                outcome.guessed, outcome.dependencies = guessed.record, guessed.dependencies
                outcome.code_run = guessed.code_run
        except (OSError, record.RecordError) as error:
            return number, record.Outcome(failure=f"its result was lost ({error})")
        outcome.dependencies = (
            None if outcome.dependencies is None else outcome.dependencies + self._dependencies
        )
        return number, outcome

    @property
    def _dependencies(self) -> tuple[tuple[str, str], ...]:
        return tuple(map(tuple, (self._greeting or {}).get("dependencies", ())))

    def _send(self, line: str) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError, ValueError):  # `next_outcome` will say why.
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def close(self) -> None:
        assert self._process.stdin is not None and self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        if self._greeting is None:
            self._kill()  # It is still importing JAX, and has nothing to clean up.
        try:
            self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._kill()
            self._process.wait()
        self._process.stdout.close()
        self._remove_scratch()

    def _remove_scratch(self) -> None:
        self._log.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        if self._process.stdout.closed:
            raise ConnectionLost("it had ended")
        for line in self._process.stdout:
            # An interpreter's start-up files may have printed something first.
            if line.startswith(b'{"'):
                reply: dict[str, Any] = json.loads(line)
                return reply
        self._is_lost = True
        self._log.seek(0)
        said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ConnectionLost(said or f"it ended with status {self._process.wait()}")


def _environment(settings: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **_ENVIRONMENT, **settings}
    if "PYTHONPATH" in environment:  # The server starts in another folder.
        entries = filter(None, environment["PYTHONPATH"].split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
    return environment
