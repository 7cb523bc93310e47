"""Replace attributes of other modules. Patches stack, and are undone in the reverse order."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

Function = Callable[..., Any]
Wrapper = Callable[[Function], Function]

_ABSENT = object()


class _Patch(NamedTuple):
    owner: Any
    name: str
    # What the owner itself held there, and what a look-up found, which may be inherited.
    own: Any
    original: Any


_applied: list[_Patch] = []
_done: dict[Hashable, None] = {}


def assign(owner: Any, name: str, value: Any) -> None:
    _applied.append(_Patch(owner, name, vars(owner).get(name, _ABSENT), getattr(owner, name)))
    if isinstance(owner, type):
        setattr(owner, name, value)
    else:
        vars(owner)[name] = value


def wrap(owner: Any, name: str, wrapper: Wrapper) -> None:
    """Raises `AttributeError` if there is nothing to wrap."""
    original = getattr(owner, name)
    assign(owner, name, functools.wraps(original)(wrapper(original)))


def is_first(key: Hashable) -> bool:
    """For patches that are asked for again and again. Undoing them makes it true again."""
    is_new = key not in _done
    _done[key] = None
    return is_new


def replacements() -> dict[int, Any]:
    """What now stands in the place of each original, by its id."""
    return {id(patch.original): getattr(patch.owner, patch.name) for patch in _applied}


@contextlib.contextmanager
def undone_afterwards() -> Iterator[None]:
    applied, done = len(_applied), len(_done)
    try:
        yield
    finally:
        while len(_done) > done:
            _done.popitem()
        while len(_applied) > applied:
            owner, name, own, _ = _applied.pop()
            if own is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, own)
