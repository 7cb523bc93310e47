"""What `jaxlint memory` reports. The JSON has these fields, and sizes are bytes on one device."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from jaxlint.findings import Location, Status
from jaxlint.memory.timeline import Part, Role, Timeline
from jaxlint.shared.record import Compiler, Evidence, Launch

# XLA's buffer assignment, or jaxlint's own count of the arrays that are live at each step.
Basis = Literal["compiled", "liveness"]


@dataclass(frozen=True)
class BufferReport:
    """`shape` is the shape on one device."""

    bytes: int
    dtype: str | None
    shape: tuple[int, ...] | None
    role: Role
    part: Part
    name: str
    location: Location | None
    # How many such there are. `bytes` is that of one.
    count: int = 1
    # Its position among a program's flattened arguments or results. A donated argument has both.
    # Of several alike, that of the first.
    argument: int | None = field(default=None, compare=False)
    output: int | None = field(default=None, compare=False)
    # On several devices, where it is known. `spec` has the mesh axes that split each dimension.
    global_shape: tuple[int, ...] | None = None
    spec: tuple[tuple[str, ...], ...] | None = None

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
class LineReport:
    """The buffers at the peak that one line makes."""

    location: Location
    bytes: int
    code: str


@dataclass(frozen=True)
class CollectiveReport:
    """Those of one kind that one expression leads to. `bytes` is for all `count` runs in a call."""

    kind: str
    axes: tuple[str, ...]
    bytes: int
    count: int
    location: Location | None
    is_asked_for: bool
    # False if one is in a branch or in a loop of unknown length, which counts once.
    is_exact: bool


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
    # The part of `total` that rests on no estimate and no guess.
    at_least: int
    is_guessed: bool
    attribution: Attribution
    # `total`, by the keys of `timeline.GROUPS`.
    roles: dict[str, int]
    # Most bytes first.
    lines: list[LineReport]
    # The first line of its own that a program runs.
    definition: Location | None
    # False for a program that is never called or runs on the CPU, and so is no part of the peak.
    is_counted: bool
    # Reasons to trust it less.
    caveats: list[str]
    advice: Advice | None
    # For the page alone.
    timeline: Timeline = field(repr=False, compare=False)
    # Whose figures these are. None if nothing in it was compiled.
    compiler: Compiler | None = None
    # Most bytes first.
    collectives: list[CollectiveReport] = field(default_factory=list)

    @property
    def collective_bytes(self) -> int | None:
        """None for what was not compiled as one program."""
        return sum(c.bytes for c in self.collectives) if self.basis == "compiled" else None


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
class DoubtReport:
    """Why a real run may need more."""

    reason: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.location.without_column}: {self.reason}" if self.location else self.reason


@dataclass(frozen=True)
class FileReport:
    path: str
    status: Status
    reason: str | None = None
    suggestion: str | None = None
    budget: int | None = None
    # Largest total first, and those that follow from a guess last.
    sections: list[Section] = field(default_factory=list)
    fit: Fit | None = None
    doubts: list[DoubtReport] = field(default_factory=list)
    # The card that was named, such as "h100".
    accelerator: str | None = None
    # Sentences that go with the verdict: where the budget comes from, and what would change it.
    notes: list[str] = field(default_factory=list)
    # The arguments that jaxlint found for the script.
    launch: Launch | None = None

    def without_timelines(self) -> FileReport:
        return replace(
            self, sections=[replace(s, timeline=Timeline([], [])) for s in self.sections]
        )

    @property
    def problems(self) -> list[str]:
        """Why its peak is not known."""
        return [self.reason or self.status] if self.status == "error" else [*map(str, self.doubts)]

    @property
    def incomplete(self) -> bool:
        return bool(self.doubts)

    @property
    def total(self) -> int | None:
        return next((s.total for s in self.sections if s.is_counted and not s.is_guessed), None)

    @property
    def at_least(self) -> int:
        return max((section.at_least for section in self.sections), default=0)

    @property
    def fits(self) -> bool | None:
        """None unless it is known."""
        if self.budget and self.at_least > self.budget:
            return False
        return True if self.budget and self.sections and not self.doubts else None
