"""Tell new findings from those that were there before, in a baseline or an earlier commit."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxlint.findings import Finding, in_order
from jaxlint.shared.units import format_bytes

MOST_GROWTH = 1.25


class Entry(NamedTuple):
    path: str
    rule: str
    scope: str
    code: str


class KnownFindings:
    def __init__(self, folder: Path) -> None:
        """Paths count from `folder`."""
        self._folder = folder
        # The bytes of each finding that an entry stands for. None stands for any size.
        self.sizes: dict[Entry, list[int | None]] = {}

    def include(self, findings: Iterable[Finding]) -> None:
        """One that is known already keeps the larger of its sizes."""
        for entry, alike in self._by_entry(findings).items():
            earlier = sorted(self.sizes.get(entry, ()), key=_size_or_least, reverse=True)
            pairs = itertools.zip_longest(earlier, (finding.bytes for finding in alike))
            self.sizes[entry] = [max(pair, key=_size_or_least) for pair in pairs]

    def new_among(self, findings: Sequence[Finding], where: str) -> list[Finding]:
        """Those that are not known, or have grown. `where` follows the earlier size in a note."""
        new, moved = [], set(self._known_as_they_were(findings))
        for entry, alike in self._by_entry(f for f in findings if f not in moved).items():
            unused = sorted(math.inf if n is None else n for n in self.sizes.get(entry, ()))
            unmatched = []
            for finding in alike:
                fitting = [size for size in unused if (finding.bytes or 0) <= size * MOST_GROWTH]
                if fitting:
                    unused.remove(fitting[0])
                else:
                    unmatched.append(finding)
            new += [_grown(f, int(unused.pop()), where) if unused else f for f in unmatched]
        return in_order(new)

    def _known_as_they_were(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Those that an earlier release reported at another place, perhaps several as one."""
        parts = defaultdict(list)
        for finding in findings:
            if finding.formerly:
                parts[finding.formerly].append(finding)
        for (path, anchor), alike in parts.items():
            if {(finding.path, finding.anchor) for finding in alike} != {(path, anchor)}:
                place = dataclasses.replace(alike[0].location, path=path)
                (entry,) = self._by_entry(
                    [dataclasses.replace(alike[0], location=place, anchor=anchor)]
                )
                total = sum(finding.bytes or 0 for finding in alike)
                if any(n is None or total <= n * MOST_GROWTH for n in self.sizes.get(entry, ())):
                    yield from alike

    def without_size(self, findings: Iterable[Finding]) -> int:
        """How many of these have a size, but are known without one."""
        return sum(
            finding.bytes is not None
            for entry, alike in self._by_entry(findings).items()
            if set(self.sizes.get(entry, ())) == {None}
            for finding in alike
        )

    def _by_entry(self, findings: Iterable[Finding]) -> dict[Entry, list[Finding]]:
        """The largest come first."""
        found, spellings = defaultdict(list), {_composed(entry): entry for entry in self.sizes}
        for finding in sorted(findings, key=lambda finding: -_size_or_least(finding.bytes)):
            path = os.path.relpath(finding.path, self._folder).replace(os.sep, "/")
            entry = Entry(path, finding.rule, finding.anchor.scope, finding.anchor.code)
            found[spellings.get(_composed(entry), entry)].append(finding)
        return found


def _composed(entry: Entry) -> tuple[str, ...]:
    """macOS and Linux may spell one accented name differently."""
    return tuple(unicodedata.normalize("NFC", field) for field in entry)


def _size_or_least(size: int | None) -> int:
    return -1 if size is None else size


def _grown(finding: Finding, earlier: int, where: str) -> Finding:
    growth = f"this has grown from {format_bytes(earlier)} {where}"
    return dataclasses.replace(finding, note="; ".join(filter(None, (growth, finding.note))))
