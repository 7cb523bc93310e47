"""The `jaxlint` command. Each subcommand is a module here, with a `run`."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from jaxlint.cli import printouts
from jaxlint.errors import JaxlintError
from jaxlint.limits import DEEPEST_NESTING
from jaxlint.report import terminal

SUBCOMMANDS = ("explain", "memory", "rules", "server")
CANNOT_RUN = 2
INTERRUPTED = 130


def run() -> NoReturn:
    gc.set_threshold(400_000, 20, 20)  # Syntax trees are many objects, and none is garbage.
    sys.setrecursionlimit(10 * DEEPEST_NESTING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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
                terminal.tell("error", str(error))
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        status = CANNOT_RUN
        terminal.tell("error", f"this is a fault in jaxlint, at {_place_of(error)}: {error!r}")
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # Freeing every tree and graph in turn would take a tenth of a short run.


def _place_of(error: Exception) -> str:
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{os.path.basename(frame.filename)}:{frame.lineno}"


def main(arguments: Sequence[str]) -> int:
    """Run the command and return its exit status."""
    name, *rest = arguments if arguments and arguments[0] in SUBCOMMANDS else ("lint", *arguments)
    try:
        if name == "lint" and (printout := printouts.recall(rest)):
            return printout.show()
        status: int = importlib.import_module(f"jaxlint.cli.{name}").run(rest)
    except JaxlintError as error:
        terminal.tell("error", str(error))
        return CANNOT_RUN
    return status
