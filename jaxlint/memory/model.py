"""What `jaxlint memory` reports. The JSON has these fields, and sizes are bytes on one device."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from jaxlint.analyses.memory.timeline import Part, Role, Timeline
from jaxlint.findings import Location, Status
from jaxlint.record import Evidence

# XLA's `memory_analysis()`, or jaxlint's own count of the arrays that are live at each step.
Basis = Literal["compiled", "liveness"]


@dataclass(frozen=True)
class BufferReport:
    bytes: int
    dtype: str | None
    shape: tuple[int, ...] | None
    role: Role
    part: Part
    name: str
    location: Location | None
    # How many such there are. `bytes` is that of one.
    count: int = 1

    @property
    def type(self) -> str:
        return "" if self.shape is None else f"{self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Attribution:
    """The largest buffers at the peak. `bytes` is that of all of them, listed or not."""

    bytes: int
    buffers: list[BufferReport]
    count: int
    basis: Basis = "liveness"


@dataclass(frozen=True)
class Advice:
    text: str
    # Set if it is a checkpoint, which was tried.
    before: int | None = None
    after: int | None = None
    extra_flops: float | None = None


@dataclass(frozen=True)
class Section:
    """A compiled program, or an eager stretch."""

    kind: Literal["program", "eager"]
    name: str
    location: Location | None
    evidence: Evidence
    basis: Basis
    # What it was compiled for. For an eager stretch, what its workspaces were.
    backend: str | None
    devices: int
    # `peak` is arguments + results - reused + temporaries + constants, and `total` adds `held`.
    total: int
    peak: int
    arguments: int
    results: int
    reused: int
    temporaries: int
    constants: int
    held: int
    attribution: Attribution
    # Reasons to trust it less.
    caveats: list[str]
    advice: Advice | None
    # For the page alone.
    timeline: Timeline = field(repr=False, compare=False)


@dataclass(frozen=True)
class Fit:
    """The largest value of a named size that is within the budget. None if there is none."""

    name: str
    value: int | None
    total: int | None
    # The least value that was tried and is over it.
    next_value: int
    next_total: int


@dataclass(frozen=True)
class FileReport:
    path: str
    status: Status
    reason: str | None = None
    suggestion: str | None = None
    budget: int | None = None
    # Largest total first.
    sections: list[Section] = field(default_factory=list)
    fit: Fit | None = None
    # Whether its run ended early, or at guessed sizes, so that the true peak may be higher.
    incomplete: bool = False

    @property
    def total(self) -> int | None:
        return self.sections[0].total if self.sections else None

    @property
    def fits(self) -> bool | None:
        if not self.budget or self.total is None:
            return None
        return None if self.incomplete and self.total <= self.budget else self.total <= self.budget
