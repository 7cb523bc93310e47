"""`jaxlint memory PATH...`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxlint.cli.options import add_interpreter_flags
from jaxlint.engine import Options
from jaxlint.errors import JaxlintError
from jaxlint.files import write_atomically
from jaxlint.memory import json_format, page, table
from jaxlint.memory.measure import Request, measure
from jaxlint.report import terminal
from jaxlint.units import parse_bytes

MOST_DEVICES = 4096


def run(arguments: Sequence[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(arguments)
    if args.multiple_of and not args.fit:
        parser.error("--multiple-of goes with --fit")
    if (args.devices or 0) > MOST_DEVICES:
        parser.error(f"--devices can be at most {MOST_DEVICES}")
    step = args.multiple_of or args.devices or 1
    request = Request(args.devices, args.budget, dict(args.size), args.fit, step, args.top)
    options = Options(python=args.python, allow_unconfined=args.allow_unconfined)
    reports, sources = measure(args.paths, options, request)
    if args.output_format == "json":
        print(json_format.render(reports))
    else:
        terminal.write(table.render(reports, args.all), sys.stdout)
    sys.stdout.flush()
    if not any(report.sections for report in reports):
        raise JaxlintError("nothing was measured")
    if args.html:
        try:
            write_atomically(args.html, page.render(reports, sources).encode())
        except OSError as error:
            raise JaxlintError(f"cannot write {args.html}: {error.strerror}") from error
    if failed := [report.path for report in reports if report.status == "error"]:
        raise JaxlintError(f"{failed[0]} could not be measured")
    if any(report.fits is False for report in reports):
        return 1
    if unsure := [report.path for report in reports if report.incomplete and report.budget]:
        raise JaxlintError(f"{unsure[0]} was not measured in full, so it may be over the budget")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxlint memory",
        description="Show the peak memory of each program, and the lines that it comes from.",
        epilog="Exit status: 0 within the budget or none is set, 1 over it, 2 could not measure.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders")
    add("--output-format", choices=("table", "json"), default="table")
    add("--html", type=_page_path, metavar="FILE", help="also write a page with memory over time")
    add("--devices", type=_count, metavar="N", help="simulate this many devices")
    add("--budget", type=_budget, metavar="SIZE", help="for one device (default: memory-budget)")
    add(
        "--size", type=_size, action="append", default=[], metavar="NAME=N", help="set a named size"
    )
    add("--fit", metavar="NAME", help="find the largest value of a named size within the budget")
    add("--multiple-of", type=_count, metavar="N", help="for --fit (default: --devices, or 1)")
    add(
        "--top", type=_count, default=Request.top, metavar="N", help="buffers to list for each peak"
    )
    add("--all", action="store_true", help="show small programs and stretches too")
    add_interpreter_flags(parser)
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _budget(text: str) -> int:
    try:
        size = parse_bytes(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    if size == 0:
        raise argparse.ArgumentTypeError("expected a size above 0")
    return size


def _size(text: str) -> tuple[str, int]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"expected NAME=N, got {text!r}")
    return name.strip(), _count(value.strip())


def _page_path(text: str) -> Path:
    """`--html train.py other.py` must not write over a script."""
    path = Path(text)
    if path.suffix.lower() not in (".html", ".htm"):
        raise argparse.ArgumentTypeError(f"expected a name that ends in .html, got {text!r}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
