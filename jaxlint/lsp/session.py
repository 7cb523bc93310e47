"""The open files and what is known of them. Checks run on threads; all else on the event loop."""

from __future__ import annotations

import asyncio
import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from jaxlint.engine import pipeline
from jaxlint.engine.options import Options
from jaxlint.errors import JaxlintError
from jaxlint.files import display_path
from jaxlint.findings import Anchor, FileResult, Finding, Report
from jaxlint.lsp.check_queue import CheckQueue
from jaxlint.lsp.shapes import Shapes
from jaxlint.lsp.text import as_saved, line_moves, lines_of, moved
from jaxlint.runner.workers import Cancelled, Workers

_Result = TypeVar("_Result")


class Editor(Protocol):
    def show(self, path: Path) -> None:
        """What `Session.findings_in` gives for this file may have changed."""

    def warn(self, message: str) -> None: ...

    def may_run(self, path: Path) -> bool: ...

    def not_run(self) -> None:
        """A file that uses JAX was checked from its source alone."""


@dataclass
class Trace:
    """The dry run of a file as it was saved."""

    text: str
    report: Report
    # The source findings for that text. The trace has had the last word on these.
    settled: set[tuple[str, Anchor]]

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.report.records.values())


@dataclass
class Document:
    text: str
    saved: str
    from_source: list[Finding] = field(default_factory=list)
    # The text that `from_source` is about.
    checked: str = ""
    trace: Trace | None = None
    # What the dry runs under way have found so far.
    early: Trace | None = None


class Session:
    def __init__(self, editor: Editor, options: Options) -> None:
        self.options, self.documents = options, dict[Path, Document]()
        self._editor, self._workers = editor, Workers()
        self._typing, self._tracing = CheckQueue(self._check_source), CheckQueue(self._trace)
        self._workers_in_use = asyncio.Lock()
        self._last_warning: str | None = None

    def opened(self, path: Path, text: str) -> None:
        self.documents[path] = Document(text, saved=text)
        self._typing.add(path, first=True)
        self._tracing.add(path)

    def changed(self, path: Path, text: str) -> None:
        self.documents[path].text = text
        self._typing.add(path, first=True)

    def saved(self, path: Path) -> None:
        self.documents[path].saved = self.documents[path].text
        self._last_warning = None
        self.file_changed(path)
        self._tracing.add(path, first=True)

    def file_changed(self, path: Path) -> None:
        """A run under way may have read the old file, so it starts again."""
        if self._tracing.current:
            self._workers.cancel()
            self._tracing.add(self._tracing.current)
        for other, document in self.documents.items():
            if document.trace and str(path) in document.trace.report.paths_read:
                self._tracing.add(other)

    def closed(self, path: Path) -> None:
        if self._tracing.current == path:
            self._workers.cancel()
        self._show({path, *_files_with_findings(self.documents.pop(path).trace)})

    def check_all(self) -> None:
        self._last_warning = None
        self._workers.cancel()
        for path in self.documents:
            self._typing.add(path)
            self._tracing.add(path)

    def stop(self) -> None:
        """Check nothing more."""
        self.documents.clear()
        self._workers.cancel()

    def close(self) -> None:
        self.stop()
        self._tracing.thread.shutdown(cancel_futures=True)
        self._workers.close()

    def findings_in(self, path: Path) -> list[Finding]:
        name, document = display_path(path), self.documents.get(path)
        found: dict[tuple[str, int, int], Finding] = {}
        own = document and document.trace
        if document:
            settled = own.settled if own else set()
            fresh = [f for f in document.from_source if (f.rule, f.anchor) not in settled]
            found.update(self._as_they_stand(fresh, lines_of(document.checked), document))
        for trace in sorted(self._traces(), key=lambda trace: trace is own):
            if findings := [f for f in trace.report.findings if f.path == name]:
                found.update(
                    self._as_they_stand(findings, trace.report.lines[name, None], document)
                )
        return [found[key] for key in sorted(found)]

    def gap_in(self, path: Path) -> FileResult | None:
        """Why a file's dry run was incomplete, until the file is edited."""
        document = self.documents.get(path)
        if document and document.trace and document.trace.text == document.text:
            for result in document.trace.report.files:
                is_syntax = any(finding.severity == "error" for finding in document.from_source)
                if result.status in ("partial", "error") and not is_syntax:
                    return result
        return None

    def text_of(self, place_path: str) -> str:
        if document := self.documents.get(Path(os.path.abspath(place_path))):
            return document.text
        cited = (trace.report.lines.get((place_path, None)) for trace in self._traces())
        return "\n".join(next(filter(None, cited), ()))

    async def shapes_on(self, path: Path, line: int, markdown: bool) -> str | None:
        document = self.documents.get(path)
        if not (document and (trace := document.trace)):
            return None
        then = lines_of(trace.text)
        was = line_moves(lines_of(document.text), then).get(line)
        shapes = await asyncio.to_thread(lambda: trace.shapes)
        return shapes.describe(str(path), was, then[was - 1], markdown) if was else None

    async def with_workers(
        self, path: Path, function: Callable[[Options, Workers], _Result]
    ) -> _Result | None:
        """Run project code, with the file as the editor has it. None if that did not finish."""
        options = self.options_for(path, self.documents[path].text)
        return await self._running(lambda: function(options, self._workers))

    def options_for(self, path: Path, text: str) -> Options:
        contents, execute = {path: as_saved(text)}, self._editor.may_run(path)
        return dataclasses.replace(self.options, contents=contents, execute=execute)

    def _traces(self) -> list[Trace]:
        return [t for each in self.documents.values() for t in (each.trace, each.early) if t]

    def _as_they_stand(
        self, findings: Sequence[Finding], then: Sequence[str], document: Document | None
    ) -> dict[tuple[str, int, int], Finding]:
        if findings and document and (now := lines_of(document.text)) != then:
            moves = line_moves(then, now)
            findings = [current for finding in findings if (current := moved(finding, moves))]
        return {(finding.rule, finding.line, finding.column): finding for finding in findings}

    async def _check_source(self, path: Path) -> None:
        if document := self.documents.get(path):
            text, queue = document.text, self._typing
            options = self.options_for(path, text)
            report = await self._guarded(
                queue, lambda: pipeline.lint_source(path, options, queue.parsed)
            )
            document.from_source, document.checked = report.findings if report else [], text
            self._editor.show(path)
            uses_jax = report and any(result.status == "source-only" for result in report.files)
            if uses_jax and not self._editor.may_run(path):
                self._editor.not_run()

    async def _trace(self, path: Path) -> None:
        document, queue = self.documents.get(path), self._tracing
        if document is None:
            return
        text, before = document.saved, document.trace
        loop, shown = asyncio.get_running_loop(), _files_with_findings(before)

        def show_early(report: Report) -> None:
            document.early = Trace(text, report, set())
            shown.update(_files_with_findings(document.early))
            self._show(shown)

        def tell(report: Report) -> None:
            loop.call_soon_threadsafe(show_early, report)

        options = self.options_for(path, text)
        options = dataclasses.replace(options, keep_records=True, on_findings=tell)

        def trace() -> Trace:
            report = pipeline.lint([path], options, None, self._workers, queue.parsed)
            from_source = pipeline.lint_source(path, options, queue.parsed).findings
            return Trace(text, report, {(finding.rule, finding.anchor) for finding in from_source})

        if self._editor.may_run(path):
            fresh = await self._running(trace)
            early, document.early = document.early, None
            if self._workers.cancelled.is_set():
                self._show(_files_with_findings(early))
                return
            document.trace = fresh
            for message in fresh.report.errors if fresh else ():
                self._warn(message)
        else:
            document.trace = None
        if before or shown or document.trace:
            self._show({path, *shown, *_files_with_findings(document.trace)})

    async def _running(self, function: Callable[[], _Result]) -> _Result | None:
        # Cleared here and not on the thread, so that a cancellation from now on is never lost.
        async with self._workers_in_use:
            self._workers.cancelled.clear()
            return await self._guarded(self._tracing, function)

    async def _guarded(self, queue: CheckQueue, function: Callable[[], _Result]) -> _Result | None:
        try:
            return await queue.call(function)
        except Cancelled:
            pass
        except JaxlintError as error:
            self._warn(str(error))
        except Exception as error:
            self._warn(f"a check failed ({error!r})")
        return None

    def _warn(self, message: str) -> None:
        if message != self._last_warning:  # Or it would come on every keystroke.
            self._last_warning = message
            self._editor.warn(message)

    def _show(self, paths: Iterable[Path]) -> None:
        for path in sorted(paths):
            self._editor.show(path)


def _files_with_findings(trace: Trace | None) -> set[Path]:
    findings = trace.report.findings if trace else ()
    return {Path(os.path.abspath(f.path)) for f in findings if f.location.cell is None}
