"""What the stand-ins for data loaders share: a few elements stand for them all."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .. import run_state
from . import surveys
from .stubs import Stub
from .surveys import Survey

_Item = TypeVar("_Item")
_Same = TypeVar("_Same", bound="Pipeline")

# Each size is another program to trace, so a ragged pipeline repeats this many elements.
MOST_SHOWN = 8
# A stream that is longer than this is taken to be endless.
FEWEST_STREAMED = 64
# A filter is tried on each element of a pipeline that has no more than these.
MOST_FILTERED = 2000


@dataclass(frozen=True)
class Shortlist:
    """The only positions worth looking at, and whether the largest element is sure to be there."""

    positions: Iterable[int]
    is_whole: bool = True


def all_alike() -> Shortlist:
    return Shortlist([0])


class Pipeline:
    """Elements by position, each made only if it is asked for."""

    def __init__(
        self,
        make: Callable[[int], Any],
        count: int | None,
        shortlist: Callable[[], Shortlist | None] = lambda: None,
        period: int | None = None,
        is_shuffled: bool = False,
    ) -> None:
        """A count of None is endless. After `period` elements, the same ones come again."""
        self._make, self._count, self._shortlist = make, count, shortlist
        self._period, self._is_shuffled = period or count or 1, is_shuffled
        self._made = functools.lru_cache(2 * MOST_SHOWN)(make)

    @classmethod
    def _of_records(cls: type[_Same], records: Any) -> _Same:
        """Anything with a length and items. The stand-ins' own need no looking through."""
        if getattr(type(records), "records_are_alike", False):
            return cls(records.__getitem__, len(records), all_alike)
        return cls(records.__getitem__, len(records))

    @classmethod
    def _of_stream(cls: type[_Same], stream: Iterable[Any]) -> _Same:
        taken = surveys.sample(iter(stream), FEWEST_STREAMED)
        elements, is_whole = taken.elements, taken.survey.is_whole
        return cls(
            lambda position: elements[position % len(elements)],
            len(taken.survey.sizes) if is_whole else None,
            lambda: Shortlist(range(len(elements)), is_whole),
            len(elements),
        )

    def _element(self, position: int) -> Any:
        return _own(self._made(position))

    def _fresh(self, position: int) -> Any:
        return _own(self._make(position)) if position else self._element(0)

    @functools.cached_property
    def _survey(self) -> Survey:
        if (shortlist := self._shortlist()) is None:
            return surveys.survey(self._fresh, self._period)
        positions = dict.fromkeys((0, *shortlist.positions))
        sizes = {position: surveys.sizes_of(self._made(position)) for position in positions}
        return Survey(sizes, shortlist.is_whole, self._period - 1)

    def _mapped(self: _Same, function: Callable[[Any], Any]) -> _Same:
        return type(self)(
            lambda position: function(self._fresh(position)),
            self._count,
            self._shortlist,
            self._period,
            self._is_shuffled,
        )

    def _shuffled(self: _Same, *_args: Any, **_kwargs: Any) -> _Same:
        return type(self)(self._make, self._count, self._shortlist, self._period, is_shuffled=True)

    def _picked(self: _Same, position_of: Callable[[int], int], count: int | None) -> _Same:
        """Some of the elements. If they were shuffled, those may be the largest."""
        period = self._period if count is None else count

        def make(position: int) -> Any:
            largest = self._largest_if_shuffled()
            return self._make(
                largest[position] if position < len(largest) else position_of(position)
            )

        def shortlist() -> Shortlist | None:
            if self._shortlist() is None or self._survey.is_ragged:
                return None
            return Shortlist([0, max(0, period - 1)], self._survey.is_whole)

        return type(self)(make, count, shortlist, period, self._is_shuffled)

    def _filtered(self: _Same, keeps: Callable[[Any], Any]) -> _Same:
        """How many are left is a guess, unless true data show it."""
        guesses, count = run_state.current.guesses, self._count
        if count is None:
            return self
        made_up, kept = guesses.made_up, None
        if count <= MOST_FILTERED:
            answers = [keeps(self._fresh(position)) for position in range(count)]
            if not any(isinstance(answer, Stub) for answer in answers):
                kept = [position for position in range(count) if answers[position]]
        may_be_blank = self._shortlist() is not None and len(kept or ()) in (0, count)
        if kept is None or may_be_blank or guesses.made_up > made_up:
            return self._picked(lambda at: at, guesses.sizes.either(count, count * 7 // 8))
        return self._picked(kept.__getitem__, len(kept))

    def _largest_if_shuffled(self) -> list[int]:
        return self._survey.largest if self._is_shuffled and self._survey.is_ragged else []

    def _batched(
        self: _Same, size: int, drop_remainder: bool, collate: Callable[[list[Any]], Any]
    ) -> _Same:
        count, last_size = batch_sizes(self._count, size, drop_remainder)
        period = count or -(-self._period // size)

        def make(batch: int) -> Any:
            length = last_size if batch + 1 == count else size
            if not self._survey.is_ragged:
                return collate([self._element(0)] * length)
            first = self._largest_if_shuffled() if batch == 0 else []
            positions = [*first, *range(batch * size, batch * size + length)][:length]
            return collate([self._fresh(position) for position in positions])

        @functools.cache
        def shortlist() -> Shortlist:
            found = self._survey
            telling = _telling_batches(found, size) if found.is_ragged else []
            batches = [0, *(batch for batch in telling if batch < period), period - 1]
            return Shortlist(batches, found.is_whole)

        return type(self)(make, count, shortlist, period)

    def _repeated(self: _Same, times: int | None) -> _Same:
        count = None if times is None or self._count is None else self._count * int(times)
        return type(self)(
            lambda position: self._make(position % self._count if self._count else position),
            count,
            self._shortlist,
            self._period,
            self._is_shuffled,
        )

    @functools.cached_property
    def _order(self) -> list[int]:
        """A loop is cut after a few iterations, so the largest come straight after the first."""
        others = sorted(itertools.islice(surveys.spread(self._period), MOST_SHOWN))
        self._survey.admit_gaps()
        return list(dict.fromkeys([0, *self._survey.largest, *others]))

    def _shown_at(self, position: int) -> int:
        if self._survey.is_ragged:
            is_last = position + 1 == self._count and position >= len(self._survey.largest) + 1
            return position if is_last else self._order[position % len(self._order)]
        if self._period <= MOST_SHOWN:
            return position % self._period
        is_last = (position + 1) % self._period == 0 and self._period - 1 in self._survey.sizes
        return self._period - 1 if is_last else 0

    def __iter__(self) -> Repeated[Any]:
        return Repeated(lambda position: self._element(self._shown_at(position)), self._count)


def _own(element: Any) -> Any:
    """Whoever gets it may change a dictionary."""
    if type(element) is dict:
        return {key: _own(value) for key, value in element.items()}
    return tuple(map(_own, element)) if type(element) is tuple else element


def _telling_batches(elements: Survey, size: int) -> list[int]:
    """Those with the longest elements, which padding follows, and those with most and least."""
    totals = collections.Counter[int]()
    for position, sizes in elements.sizes.items():
        totals[position // size] += sum(sizes)
    ranked = [batch for batch, _ in totals.most_common()]
    return [*(position // size for position in elements.largest), ranked[0], ranked[-1]]


def largest_early(batches: Iterator[Any]) -> Iterator[Any]:
    """For a stream, which only a run that measures memory reads ahead of the script."""
    if not surveys.is_thorough():
        return batches
    taken = surveys.sample(batches)
    count, elements = len(taken.survey.sizes), taken.elements
    if count:
        taken.survey.admit_gaps()

    def make(position: int) -> Any:
        is_last = position + 1 == count and count > len(elements)
        return taken.last if is_last else elements[position % len(elements)]

    again = Repeated(make, count)
    return again if taken.survey.is_whole else itertools.chain(again, batches)


class Repeated(Generic[_Item]):
    """An iterator that knows how many items are left, so that a loop over it can be cut."""

    def __init__(self, make: Callable[[int], _Item], count: int | None) -> None:
        """`make` is given the position. A count of None is endless."""
        self._make, self._count, self._position = make, count, 0

    def __iter__(self) -> Repeated[_Item]:
        return self

    def __next__(self) -> _Item:
        if self._position == self._count:
            raise StopIteration
        self._position += 1
        run_state.current.loops.work += self._count is None
        return self._make(self._position - 1)

    next = get_next = __next__

    def __length_hint__(self) -> Any:
        return NotImplemented if self._count is None else self._count - self._position


def batch_sizes(count: int | None, size: int, drop_remainder: bool) -> tuple[int | None, int]:
    """The number of batches, and the size of the last."""
    if count is None:
        return None, size
    whole, rest = divmod(count, size)
    return (whole + 1, rest) if rest and not drop_remainder else (whole, size)
