"""The life of one forked child: confine itself, run one job, write the outcome and exit."""

from __future__ import annotations

import gc
import os
import resource
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import FrameType
from typing import NoReturn

from ..limits import DEEPEST_NESTING
from ..record import Job, Outcome, encode
from . import confinement, waiting
from .confinement import overlay, refusals
from .dry_run import DryRun
from .reads import Reads

LARGEST_FILE = 1 << 30


def run_child(job: Job, folder: str, dry: bool) -> NoReturn:
    scratch = os.path.join(folder, "scratch")
    os.makedirs(os.path.join(scratch, "tmp"))
    # Opened before confinement and kept outside the scratch folder, out of the script's way.
    channel = os.open(os.path.join(folder, "outcome.json"), os.O_WRONLY | os.O_CREAT)
    exit_now = os._exit
    finishing = threading.RLock()
    reads = Reads()
    real_files: Callable[[], AbstractContextManager[None]] = nullcontext

    def save(outcome: Outcome) -> None:
        # One that ran out of time while it waited, or on a busy machine, may get further next time.
        is_final = not outcome.out_of_time or time.process_time() > 0.9 * job.time_limit
        with real_files():
            outcome.inputs = reads.signatures() if is_final else None
        text = encode(outcome).encode() + b"\n"
        with finishing:
            kept = os.fstat(channel).st_size
            try:
                with open(channel, "wb", closefd=False) as file:
                    file.write(text)
            except OSError:
                os.ftruncate(channel, kept)
                exit_now(os.EX_IOERR)

    def finish(outcome: Outcome) -> NoReturn:
        with finishing:
            save(outcome)
            exit_now(0)

    try:
        error_log = _detach(scratch)
        failure = confinement.confine(scratch, outside=folder)
        if failure and not job.allow_unconfined:
            finish(Outcome(unconfined=failure))
        real_files = overlay.install(scratch, job.root, reads.note).busy
        reads.watch_imports_and_variables()
        for path, content in job.contents.items():
            with open(path, "wb") as file:  # Into the overlay.
                file.write(content.encode("latin-1"))
        refusals.install()
        run = DryRun(job, error_log, finish, dry)

        def out_of_time(_number: int, frame: FrameType | None) -> None:
            # Finishing here, not by raising, leaves the script nothing to catch.
            run.interrupt(
                f"it ran past the time-limit of {job.time_limit:g} s", frame, timed_out=True
            )

        signal.signal(signal.SIGXCPU, out_of_time)
        waiting.shorten(run.interrupt)
        gc.set_threshold(50_000, 20, 20)  # Tracing makes many objects, and few die young.
        gc.enable()
        outcome = run.run()
        signal.signal(signal.SIGXCPU, signal.SIG_IGN)
        if not (job.untraced and dry):
            finish(outcome)
        save(outcome)  # Whatever guessed arguments go on to do, this much is kept.
        signal.signal(signal.SIGXCPU, signal.SIG_DFL)
        finish(Outcome(run.try_the_rest()))
    except BaseException as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(where.filename)}:{where.lineno}"
        finish(Outcome(failure=f"jaxlint's worker failed at {place}: {error!r}"))


def _detach(scratch: str) -> str:
    """Cut the process off from the terminal and the shared temporary folder."""
    error_log = os.path.join(scratch, "stderr.txt")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    os.dup2(os.open(error_log, os.O_WRONLY | os.O_CREAT), 2)
    tempfile.tempdir = os.environ["TMPDIR"] = os.path.join(scratch, "tmp")
    sys.dont_write_bytecode = True
    sys.setrecursionlimit(4 * DEEPEST_NESTING)  # The hooks add frames, and trees are compiled.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)
    if ceiling == resource.RLIM_INFINITY or ceiling > LARGEST_FILE:
        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    return error_log
