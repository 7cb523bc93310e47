"""What changed between the reports on two versions. The JSON has these fields."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from jaxlint.findings import Location
from jaxlint.memory.model import FileReport, LineReport, Section
from jaxlint.source.moves import Moves

# Growth of no more than this is within the noise of padding and workspaces.
NEGLIGIBLE = 4 << 20
# A line is worth showing if it accounts for this much of a change.
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class LineChange:
    """The bytes that one line makes at the peak, or moves in collectives."""

    # Where it is today, or else where it was.
    location: Location
    is_removed: bool
    before: int
    after: int
    code: str


@dataclass(frozen=True)
class ProgramChange:
    """A figure is None on the side that has no such program."""

    kind: str
    name: str
    location: Location | None
    before: int | None
    after: int | None
    collectives_before: int | None
    collectives_after: int | None
    has_grown: bool
    # Those that moved the most in the direction of the whole come first.
    lines: list[LineChange]
    # The same for collectives. Each `code` is their kind and their axes.
    transfers: list[LineChange]

    @property
    def is_notable(self) -> bool:
        """Whether a figure has moved, or it has come or gone, by more than is negligible."""
        peak = (self.after or 0) - (self.before or 0)
        moved = (self.collectives_after or 0) - (self.collectives_before or 0)
        is_matched = None not in (self.before, self.after)
        return max(abs(peak), abs(moved)) > NEGLIGIBLE or (
            self.kind == "program" and not is_matched
        )

    @property
    def main_lines(self) -> list[LineChange]:
        return _main(self.lines)

    @property
    def main_transfers(self) -> list[LineChange]:
        return _main(self.transfers)


@dataclass(frozen=True)
class FileChange:
    path: str
    # None if it is new.
    path_before: str | None
    is_removed: bool
    before: int | None
    after: int | None
    has_grown: bool
    programs: list[ProgramChange]
    # Why a side has no figure that can be relied on.
    problems: list[str]


@dataclass(frozen=True)
class Comparison:
    revision: str
    commit: str
    # 0.1 is a tenth.
    max_growth: float
    files: list[FileChange]

    @property
    def has_grown(self) -> bool:
        return any(file.has_grown for file in self.files)

    @property
    def problems(self) -> list[str]:
        return [f"{file.path}: {problem}" for file in self.files for problem in file.problems]


class Comparer:
    def __init__(self, revision: str, moves: Moves, max_growth: float) -> None:
        self._revision, self._moves, self._max_growth = revision, moves, max_growth

    def files(self, before: Sequence[FileReport], after: Sequence[FileReport]) -> list[FileChange]:
        old = {self._moves.path(report.path): report for report in before}
        new = {report.path: report for report in after}
        changes = (self._file(path, old.get(path), new.get(path)) for path in sorted({*old, *new}))
        return [change for change in changes if change.programs or change.problems]

    def _file(self, path: str, old: FileReport | None, new: FileReport | None) -> FileChange:
        problems = [f"at {self._revision}: {problem}" for problem in (old.problems if old else ())]
        problems += new.problems if new else ()
        if old and new and old.accelerator != new.accelerator:
            problems.append("the two sides name different accelerators: pass --accelerator")
        # A figure that may be too low can show growth only on today's side.
        is_sure = bool(old and new and not old.problems and old.accelerator == new.accelerator)
        pairs = self._pairs(_comparable(old), _comparable(new))
        programs = [self._program(*pair, is_sure) for pair in pairs]
        programs.sort(key=lambda p: (not p.has_grown, -max(p.before or 0, p.after or 0)))
        before, after = old.total if old else None, new.total if new else None
        grown = [is_sure and self._has_grown(before, after), *(p.has_grown for p in programs)]
        was_at = old.path if old else None
        return FileChange(path, was_at, new is None, before, after, any(grown), programs, problems)

    def _has_grown(self, before: int | None, after: int | None) -> bool:
        if before is None or after is None:
            return False
        return after - before > max(NEGLIGIBLE, before * self._max_growth)

    def _pairs(
        self, old: list[Section], new: list[Section]
    ) -> Iterator[tuple[Section | None, Section | None]]:
        """By the surest sign first. A function that was renamed is known by its lines."""
        # Each is given a section, and a way to find its lines in today's files.
        signs: list[
            Callable[[Section, Callable[[Location | None], object]], tuple[object, ...]]
        ] = [
            lambda section, now: (section.name, now(section.definition), now(section.location)),
            lambda section, now: (section.name, now(section.definition)),
            lambda section, now: (section.name, now(section.location)),
            lambda section, now: (section.name,),
            lambda section, now: (section.kind, now(section.definition)),
        ]
        for sign in signs:
            for earlier in list(old):
                wanted = sign(earlier, lambda at: _line(at and self._moves.line(at)))
                later = next((s for s in new if sign(s, _line) == wanted), None)
                if later and None not in wanted:
                    old.remove(earlier)
                    new.remove(later)
                    yield earlier, later
        yield from ((section, None) for section in old)
        yield from ((None, section) for section in new)

    def _program(self, old: Section | None, new: Section | None, is_sure: bool) -> ProgramChange:
        shown = new or old
        assert shown is not None
        before, after = old.total if old else None, new.total if new else None
        return ProgramChange(
            shown.kind,
            shown.name,
            shown.location,
            before,
            after,
            old.collective_bytes if old else None,
            new.collective_bytes if new else None,
            is_sure and self._has_grown(before, after),
            self._lines(old.lines, new.lines) if old and new else [],
            self._lines(_transfers(old), _transfers(new)) if old and new else [],
        )

    def _lines(self, old: list[LineReport], new: list[LineReport]) -> list[LineChange]:
        changes: dict[Hashable, LineChange] = {
            _line(line.location): LineChange(line.location, False, 0, line.bytes, line.code)
            for line in new
        }
        for line in old:
            now = self._moves.line(line.location)
            key = _line(now) or line
            known = changes.get(key, LineChange(now or line.location, not now, 0, 0, line.code))
            changes[key] = replace(known, before=known.before + line.bytes)
        changed = [change for change in changes.values() if change.before != change.after]
        sign = -1 if sum(change.after - change.before for change in changed) >= 0 else 1
        return sorted(changed, key=lambda change: sign * (change.after - change.before))


def _main(lines: list[LineChange]) -> list[LineChange]:
    least = max(NEGLIGIBLE, abs(sum(line.after - line.before for line in lines))) * LEAST_SHARE
    return [line for line in lines if abs(line.after - line.before) >= least]


def _transfers(section: Section) -> list[LineReport]:
    """Each line's collectives together, under the name of the largest."""
    lines: dict[Hashable, LineReport] = {}
    for moved in section.collectives:
        if at := moved.location:
            name = f"{moved.kind} over {', '.join(moved.axes)}" if moved.axes else moved.kind
            known = lines.get(_line(at), LineReport(at, 0, name))
            lines[_line(at)] = replace(known, bytes=known.bytes + moved.bytes)
    return list(lines.values())


def _comparable(report: FileReport | None) -> list[Section]:
    """Small edits split and join the stretches of eager operations, so only the highest counts."""
    known = [section for section in report.sections if not section.is_guessed] if report else []
    stretches = {s.name: s for s in reversed(known) if s.kind == "eager"}
    return [s for s in known if s.kind == "program" or stretches[s.name] is s]


def _line(at: Location | None) -> tuple[str, int | None, int] | None:
    return (at.path, at.cell, at.line) if at else None
