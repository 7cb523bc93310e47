"""The result of a run, as the front ends receive it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from jaxlint.record import Evidence

Severity = Literal["error", "warning"]
Status = Literal["traced", "partial", "source-only", "skipped", "error"]


@dataclass(frozen=True, order=True)
class Location:
    """The path is relative to the working folder. Lines and columns count characters, from 1."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Related:
    location: Location
    message: str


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


@dataclass(frozen=True)
class FileResult:
    path: str
    status: Status
    reason: str | None = None
    programs: int = 0
    gradients: int = 0


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    files: list[FileResult] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # Reasons why the run cannot count as a check, even if it has findings to show.
    errors: list[str] = field(default_factory=list)
    # The text of each file with a finding, as it was when linted.
    lines: dict[str, list[str]] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        return 2 if self.errors else int(bool(self.findings))
