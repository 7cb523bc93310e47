"""A comparison with a commit, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from jaxlint.memory.comparison import Comparison, FileChange, LineChange, ProgramChange
from jaxlint.report.memory import wording
from jaxlint.report.memory.columns import aligned
from jaxlint.report.terminal import Line


def render(comparison: Comparison, top: int, everything: bool) -> Iterator[Line]:
    is_well = not (comparison.has_grown or comparison.problems)
    verdict = wording.outcome(comparison, str)
    yield [(verdict, "bold green" if is_well else "bold red")]
    for file in comparison.files:
        yield []
        yield from _file(file, top, everything)


def _file(file: FileChange, top: int, everything: bool) -> Iterator[Line]:
    renamed = f" (was {file.path_before})" if file.path_before not in (None, file.path) else ""
    change = wording.change(file.before, file.after)
    yield [(file.path, "bold"), (f"{renamed}: ", ""), (change, _style(file.has_grown))]
    yield from ([("  not known: ", "yellow"), (problem, "")] for problem in file.problems)
    shown = [program for program in file.programs if everything or program.is_notable]
    for program in shown:
        yield from _program(program, top)
    if hidden := len(file.programs) - len(shown):
        yield [(f"  {hidden} with little change not shown: pass --all", "dim")]


def _program(program: ProgramChange, top: int) -> Iterator[Line]:
    change = wording.change(program.before, program.after)
    yield [(f"  {wording.title(program)}: ", ""), (change, _style(program.has_grown))]
    yield from _lines(program.main_lines[:top], 4)
    if program.collectives_before or program.collectives_after:
        moved = wording.change(program.collectives_before, program.collectives_after)
        yield [(f"    collectives in each call: {moved}", "")]
        yield from _lines(program.main_transfers[:top], 6)


def _lines(lines: list[LineChange], indent: int) -> Iterator[Line]:
    rows = [
        (
            wording.difference(line.before, line.after),
            line.location.without_column + (" (removed)" if line.is_removed else ""),
            line.code,
        )
        for line in lines
    ]
    return aligned(rows, ("cyan", "bold", ""), indent)


def _style(has_grown: bool) -> str:
    return "bold red" if has_grown else "cyan"
