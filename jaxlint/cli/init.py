"""`jaxlint init [PATH...]`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence

from jaxlint.cli.options import add_interpreter_flags
from jaxlint.config.writing import with_settings
from jaxlint.engine.options import Options
from jaxlint.engine.setting_up import Setup
from jaxlint.errors import JaxlintError
from jaxlint.files import display_path, write_atomically
from jaxlint.report import terminal
from jaxlint.runner.workers import Workers
from jaxlint.shared.phrases import counted


def run(arguments: Sequence[str]) -> int:
    args = _parser().parse_intermixed_args(arguments)
    options = Options(
        python=args.python, devices=args.devices, allow_unconfined=args.allow_unconfined
    )
    with Workers() as workers, terminal.ProgressDisplay() as progress:
        setup = Setup(options, workers, progress)
        setup.find(args.paths)
    before, after = setup.content()
    if after != before and not args.no_write:
        try:
            write_atomically(setup.file, after)
        except OSError as error:
            name = display_path(setup.file)
            raise JaxlintError(f"cannot write {name}: {error.strerror}") from error
    verb = "would write" if args.no_write else "wrote"
    terminal.write(_account(setup, verb if after != before else None), sys.stdout)
    return 0


def _account(setup: Setup, verb: str | None) -> Iterator[terminal.Line]:
    name = display_path(setup.file)
    if verb:
        yield [(f"{verb} to ", "green"), (name, "bold"), (":", "")]
        lines = with_settings(b"", setup.settings).decode().splitlines()
        yield from ([(f"    {line}", "cyan")] if line else [] for line in lines)
    else:
        yield [(name, "bold"), (" is unchanged: there is nothing to add.", "")]
    left = [result for result in setup.results.values() if result.status != "traced"]
    for path, result in setup.results.items():
        if result.status == "traced":
            source = f", as {setup.sources[path]} runs it" if path in setup.sources else ""
            yield [("traced: ", "green"), (result.path, "bold"), (source, "")]
    for result in left:
        yield [("left for you: ", "yellow"), (result.path, "bold"), (f": {result.reason}", "")]
        yield from ([(f"    {line}", "cyan")] for line in (result.suggestion or "").splitlines())
    if setup.results:
        traced = len(setup.results) - len(left)
        yield [(f"Traced {traced} of {counted(len(setup.results), 'script')}.", "bold")]
    else:
        yield [("No script uses JAX. Declare calls to trace, in [tool.jaxlint.targets].", "bold")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxlint init",
        description="Find the project's scripts, their command lines and its devices, try them, "
        "and add those that work to [tool.jaxlint]. Existing settings are kept.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="the scripts to try (default: all the project's)")
    add("--no-write", action="store_true", help="print the settings, and write nothing")
    add_interpreter_flags(parser)
    return parser
