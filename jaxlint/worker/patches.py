"""Replace attributes of other modules, in a way that can be undone."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

Function = Callable[..., Any]
Wrapper = Callable[[Function], Function]

_ABSENT = object()
# Each owner and name, with what the owner itself held there, the original and the replacement.
_applied: dict[tuple[int, str], tuple[Any, Any, Any, Any]] = {}


def assign(owner: Any, name: str, value: Any) -> None:
    if (id(owner), name) not in _applied:
        own = vars(owner).get(name, _ABSENT)
        _applied[id(owner), name] = (owner, own, getattr(owner, name), value)
        if isinstance(owner, type):
            setattr(owner, name, value)
        else:
            vars(owner)[name] = value


def wrap(owner: Any, name: str, wrapper: Wrapper) -> None:
    """Does nothing the second time. Raises `AttributeError` if there is nothing to wrap."""
    if (id(owner), name) not in _applied:
        original = getattr(owner, name)
        assign(owner, name, functools.wraps(original)(wrapper(original)))


def replacements() -> dict[int, Any]:
    """What has replaced each original, by its id."""
    return {id(original): value for _, _, original, value in _applied.values()}


@contextlib.contextmanager
def undone_afterwards() -> Iterator[None]:
    kept = len(_applied)
    try:
        yield
    finally:
        _undo(kept)


def _undo(kept: int) -> None:
    while len(_applied) > kept:
        (_, name), (owner, own, _, _) = _applied.popitem()
        if own is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, own)
