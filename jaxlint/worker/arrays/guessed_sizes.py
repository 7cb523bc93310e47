"""Go on with a guess where only absent data could give a size, and find out what rests on it.

The job runs twice, with other guesses each time. A shape that both runs have does not depend on
them. From the first shape that only the second has, nothing is trusted.
"""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from ...shared.record import Frame, Guess, Stop, choices

if TYPE_CHECKING:
    from ..recording.recorder import Recorder

_Size = TypeVar("_Size")


class GuessedSizes:
    def __init__(
        self, recorder: Recorder, chosen: tuple[str, ...], here: Callable[[], Frame | None]
    ) -> None:
        self._recorder, self._here = recorder, here
        # A run that takes other branches has other shapes, and so needs a comparison of its own.
        self._way = _mark([c for c in chosen if not c.startswith(choices.COMPARE)])
        prefix = choices.compare(self._way, ())
        given = [c.removeprefix(prefix).split() for c in chosen if c.startswith(prefix)]
        self._other_run = set(given[0]) if given else None
        self._counts: set[str] = set()
        self._first: Guess | None = None
        self._is_refused = False

    @property
    def is_used(self) -> bool:
        return self._first is not None

    def either(self, likely: _Size, other: _Size) -> _Size:
        """The run that is reported has the likely one."""
        if self._is_refused:
            raise FileNotFoundError("the data are not here")
        if self._first is None and (at := self._here()):
            self._first = Guess(len(self._recorder.events), at)
            if self._other_run is None:
                self._recorder.guesses.append(self._first)
        return other if self._other_run is None else likely

    @contextlib.contextmanager
    def refused(self) -> Iterator[None]:
        """A recording knows better."""
        outer, self._is_refused = self._is_refused, True
        try:
            yield
        finally:
            self._is_refused = outer

    def is_settled(self, count: object) -> bool:
        """Whether a count, such as that of a loop's iterations, is the same for any guess."""
        if self._first is None:
            return True
        self._counts.add(_mark(count))
        return _mark(count) in (self._other_run or ())

    def conclude(self, stop: Stop | None) -> str | None:
        """Note what rests on a guess, or else return the choice for the run that will tell."""
        if self._first is None:
            return None
        events = {_mark(shape): event for shape, event in self._recorder.first_events.items()}
        if stop and stop.event is not None:
            # Only JAX's own complaints name the shapes, so any other may be about a guess.
            events[_mark(stop.cause) if stop.kind == "shape-error" else ""] = stop.event
        if self._other_run is None:
            return choices.compare(self._way, sorted({*events, *self._counts}))
        if new := [event for mark, event in events.items() if mark not in self._other_run]:
            self._recorder.guesses.append(Guess(max(self._first.start, min(new)), self._first.at))
        return None


def _mark(fact: object) -> str:
    return f"{zlib.crc32(repr(fact).encode()):x}"
