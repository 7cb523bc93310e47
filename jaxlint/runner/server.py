"""jaxlint's end of one fork server."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxlint.errors import JaxlintError
from jaxlint.record import Job, Outcome, RecordError, decode, encode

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
}


class ServerLost(Exception):
    """The server ended while it had jobs."""


class Server:
    """Starts at once, so that JAX is imported while the caller does other things."""

    def __init__(self, python: str, settings: Mapping[str, str], workers: int, dry: bool) -> None:
        self.python = python
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="jaxlint-")).resolve()
        except OSError as error:
            raise JaxlintError(f"cannot make a scratch folder: {error}") from error
        self._log = self._scratch.joinpath("server.log").open("w+b")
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
        try:
            greeting = self._reply()
        except ServerLost as error:
            greeting = {"error": str(error)}
        if "error" in greeting:
            raise JaxlintError(
                f"{self.python} has no usable JAX ({greeting['error']}). Install JAX there, or "
                "name the project's interpreter with --python or `python` in [tool.jaxlint]"
            )
        failure: str | None = greeting["self_test_failure"]
        return failure

    def submit(self, job: Job) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # `next_outcome` will say why.
            self._process.stdin.write(encode(job).encode() + b"\n")
            self._process.stdin.flush()

    def next_outcome(self) -> tuple[int, Outcome]:
        """Wait for a job to end. Jobs are numbered in the order they were submitted."""
        reply = self._reply()
        path = Path(reply["outcome"])
        try:
            # The second line, if the worker lived to finish one, has the trials.
            first, *others = path.read_bytes().split(b"\n")
            path.unlink()
            outcome = decode(first, Outcome)
            if len(others) > 1:
                outcome.trials = decode(others[0], Outcome).record
        except (OSError, RecordError) as error:
            outcome = Outcome(failure=f"its result was lost ({error})")
        return reply["job"], outcome

    def close(self) -> None:
        assert self._process.stdin is not None and self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()
        self._remove_scratch()

    def _remove_scratch(self) -> None:
        self._log.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            # An interpreter's start-up files may have printed something first.
            if line.startswith(b'{"'):
                reply: dict[str, Any] = json.loads(line)
                return reply
        self._log.seek(0)
        said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ServerLost(said or f"it ended with status {self._process.wait()}")


def _environment(settings: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **_ENVIRONMENT, **settings}
    if "PYTHONPATH" in environment:  # The server starts in another folder.
        entries = filter(None, environment["PYTHONPATH"].split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
    return environment
