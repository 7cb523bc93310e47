"""`--fix`, `--unsafe-fixes` and `--diff`. Only the diff goes to standard output."""

from __future__ import annotations

import difflib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlint.engine.options import Options
from jaxlint.files import display_path
from jaxlint.findings import Finding, Report
from jaxlint.fixes import proposing
from jaxlint.fixes.session import Fixed, Left, Session
from jaxlint.report import terminal
from jaxlint.report.terminal import Line
from jaxlint.runner.workers import Workers
from jaxlint.shared.phrases import counted

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def run(
    paths: Sequence[str],
    options: Options,
    workers: Workers,
    *,
    write: bool,
    unsafe: bool,
    diff: bool,
) -> Report:
    """Returns the report on the files as they are on disk afterwards."""
    made: list[Fixed] = []

    def on_fixed(fixed: Fixed) -> None:
        made.append(fixed)
        terminal.write(_describe_fix(fixed, write), sys.stderr)

    session = Session(options, workers, write=write, unsafe=unsafe, on_fixed=on_fixed)
    try:
        before, after = session.run(paths)
    except KeyboardInterrupt:
        others = "any file not named above is" if write and made else "every file is"
        terminal.tell("warning", f"interrupted; {others} as it was")
        raise
    report = after if write else before
    gone = set() if write else {fixed.finding for fixed in made}
    for finding in report.findings:
        if finding not in gone and (left := session.why_left(finding)):
            terminal.write(_describe_left(finding, left), sys.stderr)
    terminal.write(
        [[(_closing_line(len(made), len(session.contents), write, diff), "bold")]], sys.stderr
    )
    if diff:
        for path, content in sorted(session.contents.items()):
            _print_diff(path, session.originals[path], content)
    report.notices = [*report.notices, *_without_trace(after, options)]
    return report


def _describe_fix(fixed: Fixed, is_written: bool) -> Iterator[Line]:
    alternative = fixed.alternative
    yield _heading(
        "fixed" if is_written else "would fix", "green", fixed.finding, alternative.title
    )
    if alternative.saving:
        yield [(f"    {alternative.saving}", "")]
    if alternative.risk:
        yield [("    unsafe: ", "yellow"), (alternative.risk, "")]


def _describe_left(finding: Finding, left: Left) -> Iterator[Line]:
    reasons = list(left.objections)
    if left.unsafe:
        reasons.append(f"--unsafe-fixes would try to {left.unsafe.title}")
    unknown = (
        "it depends on what was meant" if left.choices else "no sound fix is known for this code"
    )
    first, *others = reasons or [unknown]
    yield _heading("not fixed", "yellow", finding, first)
    yield from ([(f"    {reason}", "")] for reason in others)
    if left.unsafe:
        yield [("    unsafe: ", "yellow"), (left.unsafe.risk or "", "")]
    yield from ([(f"    {choice}", "")] for choice in left.choices)


def _heading(outcome: str, style: str, finding: Finding, text: str) -> Line:
    return [(f"{outcome}[{finding.rule}]", f"bold {style}"), (f" {finding.location}: {text}", "")]


def _closing_line(findings: int, files: int, write: bool, diff: bool) -> str:
    if not findings:
        return "Nothing was fixed."
    counts = f"{counted(findings, 'finding')} in {counted(files, 'file')}"
    if write:
        return f"Fixed {counts}."
    hint = "" if diff else " Pass --fix to write them, or --diff to see them."
    return f"Would fix {counts}.{hint}"


def _without_trace(report: Report, options: Options) -> list[str]:
    fixable = (finding for finding in report.findings if proposing.has_fixes(finding.rule))
    count = sum(not proposing.has_trace(finding) for finding in fixable)
    if not count:
        return []
    were, them = ("was", "it") if count == 1 else ("were", "them")
    cause = f"no run reaches {them} at real shapes" if options.execute else "--no-exec was given"
    subject = f"{counted(count, 'finding')} {were}"
    return [f"{subject} not fixed: a fix is re-checked by a dry run, and {cause}"]


def _print_diff(path: Path, original: bytes, content: bytes) -> None:
    """In the file's own bytes, so that `git apply` and `patch -p1` take it."""
    name = os.fsencode(display_path(path)) + (b"\t" if " " in display_path(path) else b"")
    old, new = (io.BytesIO(text).readlines() for text in (original, content))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    if sys.stdout.isatty():
        texts = (line.decode(errors="replace").rstrip("\r\n") for line in lines)
        terminal.write(([(text, _DIFF_STYLES.get(text[:1], ""))] for text in texts), sys.stdout)
        return
    sys.stdout.flush()
    for line in lines:
        ending = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
        sys.stdout.buffer.write(line + ending)
