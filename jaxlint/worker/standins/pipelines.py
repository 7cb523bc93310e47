"""What the stand-ins for data loaders share: one element stands for them all."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .. import run_state
from .tensors import map_tree, unchanged

_Item = TypeVar("_Item")
_Same = TypeVar("_Same", bound="Pipeline")


class Pipeline:
    """Every element is like the first, but for the last, which may be a smaller batch."""

    def __init__(self, make: Callable[[bool], Any], count: int | None) -> None:
        """`make` is told whether the last element is wanted. A count of None is endless."""
        self._make, self._count = functools.cache(make), count

    def _element(self, last: bool) -> Any:
        return map_tree(unchanged, self._make(last))  # Whoever gets it may change a dictionary.

    def _mapped(self: _Same, function: Callable[[Any], Any]) -> _Same:
        return type(self)(lambda last: function(self._element(last)), self._count)

    def _batched(
        self: _Same, size: int, drop_remainder: bool, collate: Callable[[Any, int], Any]
    ) -> _Same:
        """`collate` is given an element, and how many like it the batch has."""
        count, last_size = batch_sizes(self._count, size, drop_remainder)

        def make(last: bool) -> Any:
            return collate(self._element(False), last_size if last or count == 1 else size)

        return type(self)(make, count)

    def _repeated(self: _Same, times: int | None) -> _Same:
        count = None if times is None or self._count is None else self._count * int(times)
        return type(self)(self._make, count)

    def __iter__(self) -> Repeated[Any]:
        return Repeated(lambda position: self._element(position + 1 == self._count), self._count)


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
