"""The `jaxlint` command. Each subcommand is a module here, with a `run`."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from jaxlint.errors import JaxlintError
from jaxlint.shared.limits import DEEPEST_NESTING

SUBCOMMANDS = ("explain", "init", "memory", "record", "rules", "server")
CANNOT_RUN = 2
INTERRUPTED = 130
SECONDS_TO_CLEAN_UP = 6
_interrupted_at = -float("inf")


def run() -> NoReturn:
    gc.set_threshold(400_000, 20, 20)  # Syntax trees are many objects, and none is garbage.
    sys.setrecursionlimit(10 * DEEPEST_NESTING)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    if sys.stdout is None or sys.stderr is None:  # They were closed, as by `>&-`.
        sys.stdout, sys.stderr = (s or open(os.devnull, "w") for s in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = INTERRUPTED
    except OSError as error:
        status = CANNOT_RUN
        if not isinstance(error, BrokenPipeError):
            with contextlib.suppress(OSError):
                _tell(str(error))
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        status = CANNOT_RUN
        _tell(f"this is a fault in jaxlint, at {_place_of(error)}: {error!r}")
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # Freeing every tree and graph in turn would take a tenth of a short run.


def _interrupt(_number: int, _frame: object) -> None:
    """Another that follows at once would cut short the clean-up after this one."""
    global _interrupted_at
    if time.monotonic() - _interrupted_at > SECONDS_TO_CLEAN_UP:
        _interrupted_at = time.monotonic()
        raise KeyboardInterrupt


def _tell(error: str) -> None:
    from jaxlint.report import terminal

    terminal.tell("error", error)


def _place_of(error: Exception) -> str:
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{os.path.basename(frame.filename)}:{frame.lineno}"


def main(arguments: Sequence[str]) -> int:
    """Run the command and return its exit status."""
    from jaxlint.cli import printouts  # Here, where Ctrl-C is caught.

    name, *rest = arguments if arguments and arguments[0] in SUBCOMMANDS else ("lint", *arguments)
    try:
        if name == "lint" and (printout := printouts.recall(rest)):
            return printout.show()
        status: int = importlib.import_module(f"jaxlint.cli.{name}").run(rest)
    except JaxlintError as error:
        _tell(str(error))
        return CANNOT_RUN
    return status
