"""Start the compiler beside a dry run, and answer its requests until it has gone."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from ...shared import accelerators
from ...shared.record import Job
from .requests import Request

MOST_COMPILATIONS_AT_ONCE = 4
_BOOT = os.path.join(os.path.dirname(os.path.dirname(__file__)), "boot.py")


class CompilerProcess:
    """A fork of the fork server. `pipes` are for the dry run to write to and to read from."""

    def __init__(self, job: Job, folder: str) -> None:
        (requests, to_compiler), (from_compiler, replies) = os.pipe(), os.pipe()
        self.pipes = (to_compiler, from_compiler)
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.setpgid(0, 0)  # So that ptxas ends with it.
                os.dup2(requests, 0)
                os.dup2(replies, 1)
                os.closerange(3, max(*self.pipes, requests, replies) + 1)
                serve(folder, job.accelerator, job.gpu_python)
            finally:
                os._exit(1)
        os.close(requests)
        os.close(replies)

    def close_pipes(self) -> None:
        for descriptor in self.pipes:
            os.close(descriptor)

    def end(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)


def serve(folder: str, accelerator: str | None, other_python: str | None = None) -> NoReturn:
    """If this environment cannot compile for the card, that of `other_python` takes over."""
    replies, replying = os.fdopen(os.dup(1), "w", buffering=1), threading.Lock()
    os.dup2(2, 1)
    gc.enable()
    os.environ["TMPDIR"] = folder
    os.environ.pop("XLA_FLAGS", None)  # Each request brings those that matter.

    def hand_over() -> None:
        if other_python and other_python != sys.executable:
            os.dup2(replies.fileno(), 1)
            os.execv(other_python, [other_python, "-I", _BOOT, folder, str(accelerator), "compile"])

    def reply(fields: object) -> None:
        with replying:
            replies.write(json.dumps(fields) + "\n")

    if accelerator and not accelerators.has_cuda_plugin():
        hand_over()
    from .compilers import Compilers

    compilers = Compilers(accelerator, folder)
    if compilers.why_not_exact:
        hand_over()
    reply(compilers.greeting())
    threads = ThreadPoolExecutor(min(MOST_COMPILATIONS_AT_ONCE, os.cpu_count() or 1))
    for line in sys.stdin.buffer:
        request = Request(**json.loads(line))
        threads.submit(compilers.answer, request).add_done_callback(lambda f: reply(f.result()))
    os._exit(0)
