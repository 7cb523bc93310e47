"""`jaxlint [PATH...]`."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxlint import __version__
from jaxlint.cli import printouts
from jaxlint.cli.options import add_interpreter_flags, parse
from jaxlint.engine import pipeline
from jaxlint.engine.options import Options
from jaxlint.findings import Report
from jaxlint.report import concise, summary, terminal

USAGE = """jaxlint [PATH...] [options] [-- ARG...]
       jaxlint memory PATH... [options] [-- ARG...]
       jaxlint init [PATH...]
       jaxlint record SCRIPT... [options] [-- ARG...]
       jaxlint rules
       jaxlint explain RULE|KIND
       jaxlint server"""


def run(arguments: Sequence[str]) -> int:
    parser = _parser()
    args = parse(parser, arguments)
    fixes = args.fix or args.diff or args.unsafe_fixes
    if args.write_baseline and (fixes or args.no_baseline):
        parser.error("--write-baseline cannot go with --no-baseline, or with fixes")
    if args.diff and args.output_format not in ("full", "concise"):
        parser.error(f"--diff cannot go with --output-format {args.output_format}")
    paths = args.paths or ["."]
    options = Options(
        select=args.select,
        ignore=args.ignore or (),
        python=args.python,
        scripts=args.scripts,
        devices=args.devices,
        accelerator=args.accelerator,
        execute=not args.no_exec,
        allow_unconfined=args.allow_unconfined,
        require_traced=args.require_traced,
        report_unused_suppressions=args.report_unused_suppressions,
        baseline=args.baseline,
        use_baseline=not args.no_baseline,
        write_baseline=args.write_baseline,
        use_cache=not args.no_cache,
        verbose=args.verbose,
        may_fork=True,
    )
    if fixes:
        report = _fix(paths, options, args)
    else:
        with terminal.ProgressDisplay() as display:
            if display.is_shown:
                options = replace(options, on_findings=lambda r: display.show(concise.render(r)))
            report = pipeline.lint(paths, options, display)
    terminal.write(_transcripts(report), sys.stderr)
    if args.verbose:
        exempted = (f"exempt[{e.rule}] {e.location}: {e.reason}" for e in report.exempted)
        terminal.write(([(line, "dim")] for line in exempted), sys.stderr)
    output = "" if args.diff else _render(report, args.output_format)
    printout = printouts.Printout(output, report.notices, report.errors, report.exit_status)
    if not (fixes or args.write_baseline):
        printouts.keep(arguments, printout, report)
    return printout.show()


def _fix(paths: Sequence[str], options: Options, args: argparse.Namespace) -> Report:
    from jaxlint.cli import fixing
    from jaxlint.runner.workers import Workers

    write = args.fix and not args.diff
    with Workers() as workers:
        return fixing.run(
            paths, options, workers, write=write, unsafe=args.unsafe_fixes, diff=args.diff
        )


def _transcripts(report: Report) -> Iterator[terminal.Line]:
    for path, transcript in sorted(report.transcripts.items()):
        yield [(f"dry run of {path}", "bold")]
        # Behind a bar, no line of it can pass for a finding, or for a command to a CI runner.
        yield from ([("  | ", "dim"), (line, "")] for line in transcript.splitlines())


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

    def rules(flag: str, text: str) -> None:
        add(flag, type=_names, action="extend", metavar="R,R", help=text)

    add("paths", nargs="*", metavar="PATH", help="files and folders (default: this folder)")
    rules("--select", "only these rules or categories")
    rules("--ignore", "not these rules or categories")
    add("--output-format", choices=("full", "concise", "json", "github", "sarif"), default="full")
    add_interpreter_flags(parser)
    switch("--no-exec", "run no project code")
    switch("--no-cache", "neither use nor keep the results of runs")
    switch("--verbose", "show how each script ran, and what the rules took to be meant")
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
