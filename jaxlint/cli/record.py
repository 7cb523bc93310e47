"""`jaxlint record SCRIPT...`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from jaxlint.cli.options import add_interpreter_flags, parse
from jaxlint.engine.options import Options
from jaxlint.engine.recording import record
from jaxlint.report import terminal
from jaxlint.runner.workers import Workers
from jaxlint.shared.phrases import counted
from jaxlint.shared.shapes_file import NAME


def run(arguments: Sequence[str]) -> int:
    args = parse(_parser(), arguments)
    options = Options(
        python=args.python,
        scripts=args.scripts,
        devices=args.devices,
        allow_unconfined=args.allow_unconfined,
    )
    with Workers() as workers, terminal.ProgressDisplay() as progress:
        results = list(record(args.paths, options, args.allow_network, workers, progress))
    for result in results:
        if result.calls:
            calls = f": {counted(result.calls, 'call')}, in {NAME}"
            terminal.write(
                [[("recorded ", "green"), (result.path, "bold"), (calls, "")]], sys.stdout
            )
        if result.problem:
            terminal.tell(
                "warning" if result.calls else "error", f"{result.path}: {result.problem}"
            )
        elif not result.calls:
            terminal.write([[(result.path, "bold"), (" needs no recording", "")]], sys.stdout)
    return 2 if any(result.problem and not result.calls for result in results) else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxlint record",
        description="Dry-run scripts where their data, simulators and tokenizers are, and save the "
        f"shapes that those give to {NAME}, for the places where they are not.",
        epilog="Exit status: 0 recorded, 2 a script could not be, and its old entries are kept.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="SCRIPT", help="scripts or notebooks")
    add(
        "--allow-network",
        action="store_true",
        help="let the scripts connect to any host, to download; what they fetch is not kept",
    )
    add_interpreter_flags(parser)
    return parser
