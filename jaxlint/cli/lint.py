"""`jaxlint [PATH...]`."""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Sequence

from jaxlint import __version__, engine
from jaxlint.cli import printouts
from jaxlint.cli.options import add_interpreter_flags
from jaxlint.findings import Report
from jaxlint.report import summary, terminal

USAGE = """jaxlint [PATH...] [options]
       jaxlint memory PATH... [options]
       jaxlint rules
       jaxlint explain RULE
       jaxlint server"""


def run(arguments: Sequence[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(arguments)
    fixes = args.fix or args.diff or args.unsafe_fixes
    if args.write_baseline and (fixes or args.no_baseline):
        parser.error("--write-baseline cannot go with --no-baseline, or with fixes")
    if args.diff and args.output_format not in ("full", "concise"):
        parser.error(f"--diff cannot go with --output-format {args.output_format}")
    paths = args.paths or ["."]
    options = engine.Options(
        select=args.select,
        ignore=args.ignore or (),
        python=args.python,
        execute=not args.no_exec,
        allow_unconfined=args.allow_unconfined,
        require_traced=args.require_traced,
        report_unused_suppressions=args.report_unused_suppressions,
        baseline=args.baseline,
        use_baseline=not args.no_baseline,
        write_baseline=args.write_baseline,
        use_cache=not args.no_cache,
    )
    if fixes:
        report = _fix(paths, options, args)
    else:
        with terminal.progress_display() as progress:
            report = engine.lint(paths, options, progress)
    output = "" if args.diff else _render(report, args.output_format)
    printout = printouts.Printout(output, report.notices, report.errors, report.exit_status)
    if not (fixes or args.write_baseline):
        printouts.keep(arguments, printout, report)
    return printout.show()


def _fix(paths: Sequence[str], options: engine.Options, args: argparse.Namespace) -> Report:
    from jaxlint.cli import fixing
    from jaxlint.runner.workers import Workers

    write = args.fix and not args.diff
    with Workers() as workers:
        return fixing.run(
            paths, options, workers, write=write, unsafe=args.unsafe_fixes, diff=args.diff
        )


def _render(report: Report, output_format: str) -> str | list[terminal.Line]:
    module = "json_format" if output_format == "json" else output_format
    rendered = importlib.import_module(f"jaxlint.report.{module}").render(report)
    if isinstance(rendered, str):
        return rendered.removesuffix("\n") + "\n"
    return [*rendered, *summary.render(report)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxlint",
        usage=USAGE,
        description="Dry-run JAX code on arrays with no data, and report its hazards.",
        epilog="Exit status: 0 no findings, 1 findings, 2 jaxlint could not do its job.",
        allow_abbrev=False,
    )
    add = parser.add_argument

    def switch(flag: str, text: str) -> None:
        add(flag, action="store_true", help=text)

    add("paths", nargs="*", metavar="PATH", help="files and folders (default: this folder)")
    add(
        "--select",
        type=_names,
        action="extend",
        metavar="R,R",
        help="only these rules or categories",
    )
    add(
        "--ignore",
        type=_names,
        action="extend",
        metavar="R,R",
        help="not these rules or categories",
    )
    add("--output-format", choices=("full", "concise", "json", "github", "sarif"), default="full")
    add_interpreter_flags(parser)
    switch("--no-exec", "run no project code")
    switch("--no-cache", "neither use nor keep the results of runs")
    switch("--require-traced", "fail unless all JAX files are fully traced")
    switch("--report-unused-suppressions", "report `# jaxlint: ignore` comments that hide nothing")
    switch("--fix", "apply the fixes that cannot change behaviour")
    switch("--unsafe-fixes", "include the fixes that can")
    switch("--diff", "print the fixes, and write nothing")
    add("--baseline", metavar="FILE", help="findings to accept (default: jaxlint-baseline.json)")
    switch("--write-baseline", "record today's findings in the baseline")
    switch("--no-baseline", "report the findings in the baseline too")
    add("--version", action="version", version=f"jaxlint {__version__}")
    return parser


def _names(text: str) -> list[str]:
    names = [name for name in text.split(",") if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError("expected the names of rules")
    return names
