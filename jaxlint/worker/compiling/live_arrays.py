"""The eager arrays that are in memory now, grouped by what made them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...shared.record import Lifetimes
from ..run_state import Dispatch


@dataclass(eq=False)
class LiveArray:
    variable: int
    nbytes: int
    event: int
    maker: Maker
    # The bytes that it stands for besides its own, because iterations were skipped.
    extra: int = 0
    # Those of them that are also missing from whatever is computed from it.
    missing: int = 0


@dataclass(eq=False)
class Maker:
    """One result of the operation at one site."""

    # Oldest first.
    arrays: dict[int, LiveArray] = field(default_factory=dict)
    nbytes: int = 0
    last_freed: LiveArray | None = None


class LiveArrays:
    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes = lifetimes
        self._freed_seen = self._sizes_seen = 0
        self._arrays: dict[int, LiveArray] = {}
        self._makers: dict[tuple[int, object, int], Maker] = {}
        # The latest event of each, in that order.
        self._latest: dict[Maker, int] = {}
        # Each is a variable, the event from which it counts, and bytes.
        self.extras: list[tuple[int, int, int]] = []

    def add(self, dispatch: Dispatch, event: int) -> list[LiveArray]:
        sizes = dict(self._lifetimes.sizes[self._sizes_seen :])
        self._sizes_seen = len(self._lifetimes.sizes)
        made = []
        for index, variable in enumerate(dispatch.event.outputs):
            result, key = dispatch.results[index], (dispatch.event.site, dispatch.primitive, index)
            if nbytes := sizes.get(variable, nbytes_of(result)):
                maker = self._makers.get(key) or self._makers.setdefault(key, Maker())
                array = LiveArray(variable, nbytes, event, maker)
                self._arrays[variable] = maker.arrays[variable] = array
                maker.nbytes += nbytes
                self._latest.pop(maker, None)
                self._latest[maker] = event
                made.append(array)
        return made

    def get(self, variable: int) -> LiveArray | None:
        return self._arrays.get(variable)

    def enlarge(self, array: LiveArray, event: int, nbytes: int, is_missing: bool) -> None:
        self.extras.append((array.variable, event, nbytes))
        array.extra += nbytes
        array.missing += nbytes if is_missing else 0
        if array.variable in self._arrays:
            array.maker.nbytes += nbytes

    def forget_freed(self) -> None:
        freed = self._lifetimes.freed[self._freed_seen :]
        self._freed_seen += len(freed)
        for variable, _ in freed:
            if array := self._arrays.pop(variable, None):
                del array.maker.arrays[variable]
                array.maker.nbytes -= array.nbytes + array.extra
                array.maker.last_freed = array

    def makers_since(self, event: int) -> Iterator[Maker]:
        return itertools.takewhile(lambda m: self._latest[m] >= event, reversed(self._latest))


def nbytes_of(value: object) -> int:
    """A reference, a token or a Python number has none."""
    nbytes = getattr(value, "nbytes", 0)
    return nbytes if type(nbytes) is int else 0
