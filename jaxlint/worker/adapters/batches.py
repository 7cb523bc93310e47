"""A real loader's iterator, as the project's loops need it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

from ...shared.places import JAXLINT_FOLDER
from .. import run_state
from ..patches import Function, Wrapper
from ..project import live_frames
from ..standins.pipelines import largest_early


class Batches:
    """It tells how many are left, so that a loop can be cut, and is otherwise the library's own."""

    def __init__(self, iterator: Iterator[Any], count: int | None) -> None:
        self._iterator, self._left = iterator, count
        self._items: Iterator[Any] | None = None

    __class__ = property(lambda self: type(self._iterator))

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_iterator"), name)

    def __iter__(self) -> Batches:
        return self

    def __next__(self) -> Any:
        if self._items is None:
            self._items = largest_early(self._iterator)
        if self._left is None:
            run_state.current.loops.work += 1  # It may be endless, and each item is real work.
        elif self._left:
            self._left -= 1
        return next(self._items)

    next = __next__

    def __length_hint__(self) -> Any:
        return NotImplemented if self._left is None else self._left


def counted(count: Callable[[Any], int | None]) -> Wrapper:
    """For a method that gives an iterator. The library's own calls get the plain one."""

    def wrapper(iterate: Function) -> Function:
        def iterated(loader: Any, *args: Any, **kwargs: Any) -> Any:
            iterator, frames = iterate(loader, *args, **kwargs), live_frames(sys._getframe(1))
            caller = next(f.f_code.co_filename for f in frames if f.f_code.co_name != "wrapper")
            owns = run_state.current.recorder.project.owns
            is_ours = caller.startswith(JAXLINT_FOLDER) and caller != __file__
            return Batches(iterator, count(loader)) if is_ours or owns(caller) else iterator

        return iterated

    return wrapper


def length_of(loader: Any) -> int | None:
    try:
        length = len(loader)
    except TypeError:
        return None
    return length if length < 1 << 48 else None  # Grain's endless data sets have a huge length.
