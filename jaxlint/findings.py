"""The result of a run, as the front ends receive it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from jaxlint.engine.dependencies import Searches
    from jaxlint.shared.record import Evidence, Launch, Record

Severity = Literal["error", "warning"]
Status = Literal["traced", "partial", "source-only", "skipped", "error"]


@dataclass(frozen=True)
class Location:
    """The path is relative to the working folder. Lines and columns count characters, from 1."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    # In a notebook, the cell that the lines count within. All cells are counted, from 1.
    cell: int | None = None

    def __str__(self) -> str:
        return f"{self.without_column}:{self.column}"

    @property
    def without_column(self) -> str:
        cell = f":cell {self.cell}" if self.cell else ""
        return f"{self.path}{cell}:{self.line}"

    @property
    def order(self) -> tuple[str, int, int, int, int, int]:
        return self.path, self.cell or 0, self.line, self.column, self.end_line, self.end_column


@dataclass(frozen=True)
class Related:
    location: Location
    message: str


@dataclass(frozen=True)
class Anchor:
    """What stays the same when lines move: the definitions around a finding, and its code."""

    scope: str = ""
    code: str = ""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    location: Location
    message: str
    bytes: int | None
    evidence: Evidence
    # Where the shapes came from, as a phrase to follow the evidence.
    origin: str | None = None
    related: tuple[Related, ...] = ()
    note: str | None = None
    help: str | None = None
    anchor: Anchor = field(default=Anchor(), repr=False)
    # The path and the anchor that an earlier release gave it, and that a baseline may hold.
    formerly: tuple[str, Anchor] | None = field(default=None, compare=False, repr=False)
    # For the rule's fix. No part of the public interface.
    facts: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    path = property(lambda self: self.location.path)
    line = property(lambda self: self.location.line)
    column = property(lambda self: self.location.column)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.location.order, finding.rule))


@dataclass(frozen=True)
class Exempted:
    """Code that a rule would have reported, and why it took it to be meant."""

    rule: str
    location: Location
    reason: str


@dataclass(frozen=True)
class StopKind:
    """A key of `stop_kinds.KINDS`, and whose stop that is."""

    kind: str
    blame: str


@dataclass(frozen=True)
class FileResult:
    path: str
    status: Status
    reason: str | None = None
    programs: int = 0
    gradients: int = 0
    stopped_at: Location | None = None
    # Lines for pyproject.toml that would get further.
    suggestion: str | None = None
    stop: StopKind | None = None
    # The arguments and devices that jaxlint found for it.
    launch: Launch | None = None


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    files: list[FileResult] = field(default_factory=list)
    exempted: list[Exempted] = field(default_factory=list, repr=False)
    notices: list[str] = field(default_factory=list)
    # Reasons why the run cannot count as a check, even if it has findings to show.
    errors: list[str] = field(default_factory=list)
    # The text that was linted, by path and cell, wherever a finding points.
    lines: dict[tuple[str, int | None], Sequence[str]] = field(default_factory=dict)
    # How many findings were left out for being in a baseline, and the baselines just written.
    baselined: int = 0
    written: list[str] = field(default_factory=list)
    # If asked for, each dry run, by the absolute path of the file that was run.
    records: dict[str, Record] = field(default_factory=dict)
    # With them, the files that those runs looked at.
    paths_read: set[str] = field(default_factory=set)
    # With `Options.verbose`, how each file was run and what it printed. Only for a terminal.
    transcripts: dict[str, str] = field(default_factory=dict, repr=False)
    # The files, variables and searches that it depends on. None if it is not to be cached.
    dependencies: tuple[set[tuple[str, str]], Searches] | None = field(default=None, compare=False)

    @property
    def exit_status(self) -> int:
        return 2 if self.errors else int(bool(self.findings))
