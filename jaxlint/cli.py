"""The `jaxlint` command."""

from __future__ import annotations

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from jaxlint import __version__, engine, registry
from jaxlint.errors import JaxlintError
from jaxlint.findings import Report
from jaxlint.report import concise, full, json_format, summary, terminal
from jaxlint.units import format_bytes

CANNOT_RUN = 2
INTERRUPTED = 130


def run() -> NoReturn:
    gc.set_threshold(100_000, 20, 20)  # Syntax trees are many objects, and none is garbage.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = CANNOT_RUN
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    """Run the command and return its exit status."""
    commands = {"rules": _list_rules, "explain": _explain}
    try:
        if arguments and arguments[0] in commands:
            return commands[arguments[0]](arguments[1:])
        return _lint(arguments)
    except JaxlintError as error:
        _tell("error", str(error))
        return CANNOT_RUN


def _lint(arguments: Sequence[str]) -> int:
    args = _parser().parse_intermixed_args(arguments)
    options = engine.Options(
        select=args.select,
        ignore=args.ignore or (),
        python=args.python,
        execute=not args.no_exec,
        allow_unconfined=args.allow_unconfined,
        require_traced=args.require_traced,
    )
    with terminal.progress_display() as progress:
        report = engine.lint(args.paths or ["."], options, progress)
    _show(report, args.output_format)
    return report.exit_status


def _show(report: Report, output_format: str) -> None:
    if output_format == "json":
        print(json_format.render(report))
    else:
        render = {"full": full.render, "concise": concise.render}[output_format]
        terminal.write([*render(report), *summary.render(report)], sys.stdout)
    sys.stdout.flush()
    for notice in report.notices:
        _tell("warning", notice)
    for error in report.errors:
        _tell("error", error)


def _tell(severity: str, message: str) -> None:
    line = [(f"jaxlint: {severity}", terminal.SEVERITY_STYLES[severity]), (f": {message}", "")]
    terminal.write([line], sys.stderr)


def _list_rules(arguments: Sequence[str]) -> int:
    argparse.ArgumentParser("jaxlint rules", description="List the rules.").parse_args(arguments)
    lines = []
    for rule in map(registry.load_rule, registry.rule_names()):
        facts = [rule.category, "on" if rule.on_by_default else "off"] + [
            f"{name} = {format_bytes(limit.default) if limit.unit == 'bytes' else limit.default}"
            for name, limit in rule.thresholds.items()
        ]
        lines.append([(rule.name, "bold"), (f" ({', '.join(facts)})", "dim")])
        lines.append([(f"    {rule.summary}", "")])
    terminal.write(lines, sys.stdout)
    return 0


def _explain(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("jaxlint explain", description="Show a rule's page.")
    parser.add_argument("rule")
    (name,) = registry.checked_names([parser.parse_args(arguments).rule])
    print(registry.rule_page(name), end="")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxlint",
        usage="jaxlint [PATH...] [options]\n       jaxlint rules\n       jaxlint explain RULE",
        description="Dry-run JAX code on arrays with no data, and report its hazards.",
        epilog="Exit status: 0 no findings, 1 findings, 2 jaxlint could not do its job.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders (default: this folder)")
    add("--select", type=_names, action="extend", metavar="R,R", help="run only these rules")
    add("--ignore", type=_names, action="extend", metavar="R,R", help="do not run these rules")
    add("--python", metavar="PY", help="the project's interpreter, or its environment's folder")
    add("--output-format", choices=("full", "concise", "json"), default="full")
    add("--no-exec", action="store_true", help="run no project code")
    add("--require-traced", action="store_true", help="fail unless all JAX files are fully traced")
    add("--no-cache", action="store_true", help="use no results of earlier runs")
    add("--allow-unconfined", action="store_true", help="run project code even if unconfined")
    add("--version", action="version", version=f"jaxlint {__version__}")
    return parser


def _names(text: str) -> list[str]:
    names = [name for name in text.split(",") if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError("expected the names of rules")
    return names
