"""Read and set the variables of project code while it runs."""

from __future__ import annotations

import builtins
import ctypes
import inspect
import sys
from types import FrameType
from typing import Any

from ..observers import paths
from ..observers.paths import MISSING, Path


class Place:
    """Where a path leads: a frame, a dictionary or an object, and the key into it."""

    def __init__(self, holder: Any, key: Any) -> None:
        self.holder, self.key = holder, key

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder), self.key

    def get(self) -> Any:
        if isinstance(self.holder, FrameType):
            value = self.holder.f_locals.get(self.key, MISSING)
            _release(self.holder)
            return value
        if isinstance(self.key, str) and not self.key.startswith("."):
            return self.holder.get(self.key, MISSING)
        return paths.look_up(self.holder, self.key)

    def set(self, value: Any) -> None:
        holder, key = self.holder, self.key
        if isinstance(holder, FrameType):
            holder.f_locals[key] = value
            if sys.version_info < (3, 13):  # There, `f_locals` is a copy.
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(holder), ctypes.c_int(0))
                _release(holder)
        elif isinstance(key, tuple):
            holder[key[0]] = value
        elif key.startswith("."):
            setattr(holder, key[1:], value)
        else:
            holder[key] = value


def place_of(frame: FrameType, path: Path) -> Place | None:
    variable = paths.variable(frame, path)
    links = list(variable.links())
    _release(frame)
    if len(links) < len(path) or links[-1][2] is MISSING:
        return None
    holder, key, _ = links[-1]
    is_copy = holder is variable.scope and not isinstance(holder, FrameType)
    return Place(frame if is_copy and holder is not frame.f_globals else holder, key)


def value_in(frame: FrameType, path: Path) -> Any:
    """For a method, this is its object."""
    variable = paths.variable(frame, path)
    _release(frame)
    if variable.scope is frame.f_globals and path[0] not in frame.f_globals:
        variable = paths.Variable(path, vars(builtins))
    return variable.value()


def evaluate(frame: FrameType, expression: str) -> Any:
    try:
        return eval(expression, frame.f_globals, frame.f_locals)
    except (NameError, AttributeError, LookupError, TypeError):
        return MISSING  # A name that a loop itself binds does not exist yet.
    finally:
        _release(frame)


def _release(frame: FrameType) -> None:
    """Before Python 3.13, a frame keeps a copy of its variables, and with it old arrays."""
    code = frame.f_code
    is_own = code.co_flags & inspect.CO_OPTIMIZED and {"locals", "vars"}.isdisjoint(code.co_names)
    if is_own and sys.version_info < (3, 13):
        frame.f_locals.clear()
