"""The life of one forked child: confine itself, run one job, write the outcome and exit."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import resource
import shlex
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from ...shared.limits import DEEPEST_NESTING
from ...shared.record import Job, Outcome, encode
from .. import scope
from ..dry_run import DryRun
from ..script import waiting
from . import confinement
from .confinement import overlay, refusals
from .dependencies import DependencyWatcher
from .limits import ASK_TO_STOP
from .rescue import Rescue

LARGEST_FILE = 1 << 30
LONGEST_OUTPUT = 1 << 18
_MAY_NOT_RECUR = ("crash", "memory-limit")


def run_child(
    job: Job, folder: str, dry: bool, deadline: float, compiler: tuple[int, int] | None
) -> NoReturn:
    scratch = os.path.join(folder, "scratch")
    os.makedirs(os.path.join(scratch, "tmp"))
    # Opened before confinement and kept outside the scratch folder, out of the script's way.
    channel = os.open(os.path.join(folder, "outcome.json"), os.O_WRONLY | os.O_CREAT)
    output_log = os.path.join(scratch, "output.txt")
    exit_now = os._exit
    finishing = threading.RLock()
    dependencies = DependencyWatcher()
    real_files: Callable[[], AbstractContextManager[None]] = nullcontext

    def save(outcome: Outcome) -> None:
        # One that ran out of time while it waited, or on a busy machine, may get further next time.
        is_final = not outcome.out_of_time or time.process_time() > 0.9 * job.time_limit
        entries = outcome.record.entries if outcome.record else ()
        is_final &= not any(e.stop and e.stop.kind in _MAY_NOT_RECUR for e in entries)
        with real_files():
            outcome.dependencies = dependencies.signatures() if is_final else None
            outcome.code_run = dependencies.code_run.lines() if outcome.record else {}
            outcome.output = _output(output_log) if job.verbose else ""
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
        _detach(scratch, output_log, job.verbose)
        failure = confinement.confine(scratch, folder, job.may_download)
        if failure and not job.allow_unconfined:
            finish(Outcome(unconfined=failure))
        real_files = overlay.install(scratch, job.root, dependencies.note).busy
        dependencies.watch_imports_and_variables()
        for path, content in job.contents.items():
            with open(path, "wb") as file:  # Into the overlay.
                file.write(content.encode("latin-1"))
        refusals.install(job.may_download)
        with scope.running(job):
            dependencies.code_run.watch()
            run = DryRun(job, output_log, finish, dry)
            rescue = Rescue(job, deadline, run.interrupt)
            rescue.arm()
            waiting.shorten(run.interrupt)
            gc.set_threshold(50_000, 20, 20)  # Tracing makes many objects, and few die young.
            gc.enable()
            outcome = run.run(compiler)
            rescue.disarm()
            if not (job.untraced and dry):
                finish(outcome)
            save(outcome)  # Whatever guessed arguments go on to do, this much is kept.
            signal.signal(ASK_TO_STOP, signal.SIG_DFL)
            finish(Outcome(run.try_the_rest()))
    except BaseException as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(where.filename)}:{where.lineno}"
        traceback.print_exc(file=sys.__stderr__)
        finish(Outcome(failure=f"jaxlint's worker failed at {place}: {type(error).__name__}"))


def _output(path: str) -> str:
    for stream in (sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(OSError, ValueError):  # The script may have closed it.
            if stream:
                stream.flush()
    with open(path, "rb") as file:
        left_out = max(os.path.getsize(path) - LONGEST_OUTPUT, 0)
        file.seek(left_out)
        text = file.read().decode(errors="replace")
    start = f"[{left_out:,} bytes left out]\n" if left_out else ""
    return f"sys.argv: {shlex.join(map(str, sys.argv))}\n{start}{text}"


def _detach(scratch: str, output_log: str, keep_stdout: bool) -> None:
    """Cut the process off from the terminal and the shared temporary folder."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    log = os.open(output_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(nowhere, 0)
    os.dup2(log if keep_stdout else nowhere, 1)
    os.dup2(log, 2)
    if keep_stdout and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # So that the two streams keep their order.
    tempfile.tempdir = os.environ["TMPDIR"] = os.path.join(scratch, "tmp")
    sys.dont_write_bytecode = True
    sys.setrecursionlimit(4 * DEEPEST_NESTING)  # The hooks add frames, and trees are compiled.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)
    if ceiling == resource.RLIM_INFINITY or ceiling > LARGEST_FILE:
        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
