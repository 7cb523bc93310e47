"""`jaxlint memory PATH...`."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxlint.cli.options import add_interpreter_flags, parse
from jaxlint.engine.comparing import Revision
from jaxlint.engine.measuring import Request
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.engine.options import Options
from jaxlint.errors import JaxlintError
from jaxlint.files import write_atomically
from jaxlint.memory.comparison import Comparison
from jaxlint.memory.model import FileReport
from jaxlint.report import terminal
from jaxlint.report.memory import changes, json_format, markdown, page, table
from jaxlint.runner.workers import Workers
from jaxlint.shared.units import parse_bytes

USUAL_GROWTH = 0.1


def run(arguments: Sequence[str]) -> int:
    parser = _parser()
    args = parse(parser, arguments)
    if args.multiple_of and not args.fit:
        parser.error("--multiple-of goes with --fit")
    if args.max_growth is not None and args.against is None:
        parser.error("--max-growth goes with --against")
    if args.against is not None and (args.fit or args.budget):
        parser.error("--against cannot go with --fit or --budget")
    step = args.multiple_of or args.devices or 1
    request = Request(args.budget, dict(args.size), args.fit, step, args.top)
    options = Options(
        python=args.python,
        scripts=args.scripts,
        use_cache=not args.no_cache,
        devices=args.devices,
        accelerator=args.accelerator,
        allow_unconfined=args.allow_unconfined,
    )
    limit = USUAL_GROWTH if args.max_growth is None else args.max_growth
    revision = None if args.against is None else Revision(args.against, args.paths, limit)
    with Workers() as workers:
        measurement = MemoryRun(args.paths, options, request, workers)
        measurement.check()
        with terminal.ProgressDisplay("Measuring") as progress:
            reports = measurement.reports(progress)
        reports = list(measurement.with_named_files_in_doubt(reports, args.paths))
        comparison = None
        if revision:
            with terminal.ProgressDisplay("Measuring the commit") as progress:
                comparison = revision.compare(measurement, reports, workers, progress)
        else:
            if args.output_format == "table":
                terminal.write(table.render(reports, args.top, args.all), sys.stdout)
                sys.stdout.flush()
            with terminal.ProgressDisplay("Trying advice") as progress:
                reports = measurement.with_advice(reports, progress)
    _show_the_rest(args, reports, comparison)
    if not (comparison.files if comparison else any(report.sections for report in reports)):
        raise JaxlintError("nothing was measured")
    if args.html:
        try:
            write_atomically(args.html, page.render(reports, measurement.plan.sources).encode())
        except OSError as error:
            raise JaxlintError(f"cannot write {args.html}: {error.strerror}") from error
    return _status_of_change(comparison) if comparison else _status(reports)


def _show_the_rest(
    args: argparse.Namespace, reports: Sequence[FileReport], comparison: Comparison | None
) -> None:
    if args.output_format == "json":
        print(json_format.render(reports, comparison))
    elif args.output_format == "markdown" and comparison:
        print(markdown.render_comparison(comparison, args.all))
    elif args.output_format == "markdown":
        print(markdown.render(reports, args.all))
    elif comparison:
        terminal.write(changes.render(comparison, args.top, args.all), sys.stdout)
    else:
        terminal.write(table.advice(reports), sys.stdout)
    sys.stdout.flush()


def _status(reports: Sequence[FileReport]) -> int:
    if failed := next((r for r in reports if r.problems and not r.sections), None):
        raise JaxlintError(f"{failed.path} could not be measured")
    if any(report.fits is False for report in reports):
        return 1
    if unsure := next((report for report in reports if report.incomplete), None):
        risk = "be over the budget" if unsure.budget else "need more"
        raise JaxlintError(f"{unsure.path} was not measured in full, so it may {risk}")
    return 0


def _status_of_change(comparison: Comparison) -> int:
    if comparison.problems:
        raise JaxlintError(f"not measured in full: {comparison.problems[0]}")
    return 1 if comparison.has_grown else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxlint memory",
        description="Show the peak memory of each program, and the lines that it comes from.",
        epilog="Exit status: 0 measured and within any budget, 1 over it or grown, 2 not known.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders")
    add("--output-format", choices=("table", "json", "markdown"), default="table")
    add("--html", type=_page_path, metavar="FILE", help="also write a page with memory over time")
    add("--budget", type=_budget, metavar="SIZE", help="for one device (default: memory-budget)")
    add(
        "--size", type=_size, action="append", default=[], metavar="NAME=N", help="set a named size"
    )
    add("--fit", metavar="NAME", help="find the largest named size, or {NAME} in an ARG, that fits")
    add("--multiple-of", type=_count, metavar="N", help="for --fit (default: --devices, or 1)")
    add("--top", type=_count, default=Request.top, metavar="N", help="lines and buffers to list")
    add("--against", metavar="REF", help="compare with a git revision")
    add("--max-growth", type=_percentage, metavar="PERCENT", help="for --against (default: 10%%)")
    add("--no-cache", action="store_true", help="for --against, measure the revision again")
    add("--all", action="store_true", help="show small programs and stretches too")
    add_interpreter_flags(parser)
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _percentage(text: str) -> float:
    """A bare 0.1 could mean a tenth, or a tenth of one per cent."""
    if text != "0" and not re.fullmatch(r"\d{1,9}(\.\d+)?%", text):
        raise argparse.ArgumentTypeError(f"expected a percentage such as 10%, got {text!r}")
    return float(text.removesuffix("%")) / 100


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
