"""Match the lines of a text with those of its edited form."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from jaxlint.shared.record import Frame
from jaxlint.source.syntax import common_ends

# The number of every line that replaces none.
ADDED = 0


def changes(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Each run of lines that differs, and the run that replaces it. Either may be empty."""
    # Edits are local, and the matcher is quadratic at worst.
    head, tail = common_ends(before, after)
    middles = before[head : len(before) - tail], after[head : len(after) - tail]
    matcher = difflib.SequenceMatcher(None, *middles, autojunk=False)
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        if kind != "equal":
            yield range(head + start, head + stop), range(head + new_start, head + new_stop)


class LineMap:
    """Gives a line the same number in both texts. A changed run goes by its first old line."""

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        self.of_old = list(range(len(before) + 2))
        self.of_new = [ADDED]
        self.changed = {ADDED}
        done = 0
        for old, new in changes(before, after):
            self.of_new += range(done + 1, old.start + 1)
            number = old.start + 1 if old else ADDED
            self.of_new += [number] * len(new)
            self.of_old[old.start + 1 : old.stop + 1] = [number] * len(old)
            self.changed.add(number)
            done = old.stop
        self.of_new += range(done + 1, len(before) + 2)


@dataclass(frozen=True)
class Numbering:
    """One side of a `LineMap`, for the places of a run in which only `path` was edited."""

    path: str
    numbers: Sequence[int]
    changed: Collection[int]

    def place(self, frame: Frame, line: int | None = None) -> tuple[str, int]:
        line = line or frame.line
        return frame.path, self.numbers[line] if frame.path == self.path else line

    def is_changed(self, place: tuple[str, int]) -> bool:
        return place[0] == self.path and place[1] in self.changed
