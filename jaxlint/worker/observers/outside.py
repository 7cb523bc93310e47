"""Tell the objects that existed before a trace from those that it made, and see them change."""

from __future__ import annotations

import collections
import contextlib
import gc
import inspect
import sys
import weakref
from collections.abc import Collection, Iterable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from ..arrays import ShapeOnlyArray
from ..hollow import is_hollow
from ..internals import staging
from ..project import Project

DEEPEST = 7
MOST_OBJECTS = 50_000
MOST_LEAVES = 512
LARGEST_COPY = 1 << 16
_SCALARS = (bool, int, float, complex, str, bytes, np.generic, type(None))


def reachable_from(frames: Iterable[FrameType], project: Project) -> dict[int, Any]:
    """By id, what those frames and the project's modules hold, within a few references."""
    modules = [m for m in list(sys.modules.values()) if _is_projects(m, project)]
    spaces = [vars(module) for module in modules]
    spaces += [space for frame in frames for space in (frame.f_locals, frame.f_globals)]
    level = [v for space in spaces for k, v in list(space.items()) if k != "__builtins__"]
    found: dict[int, Any] = {}
    for _ in range(DEEPEST):
        fresh = {id(v): v for v in level if id(v) not in found and not isinstance(v, _SCALARS)}
        found.update(fresh)
        if len(found) > MOST_OBJECTS:
            break
        level = [part for value in fresh.values() for part in _parts(value, project)]
    return found


def _is_projects(module: Any, project: Project) -> bool:
    is_module = issubclass(type(module), ModuleType)
    file = inspect.getattr_static(module, "__file__", None) if is_module else None
    return isinstance(file, str) and project.owns(file)


def _parts(value: Any, project: Project) -> Iterable[Any]:
    kind = type(value)
    if kind is FunctionType:
        return [
            *(value.__closure__ or ()),
            *(value.__defaults__ or ()),
            value.__dict__,
            value.__code__,
        ]
    if issubclass(kind, type):
        is_ours = _is_projects(sys.modules.get(value.__module__), project)
        return vars(value).values() if is_ours else ()
    if issubclass(kind, ModuleType | FrameType | CodeType | jax.Array | jax.core.Tracer):
        return ()
    if kind in (dict, list, tuple, set, collections.deque) and len(value) > MOST_LEAVES:
        return ()
    return gc.get_referents(value)


class Snapshot:
    """Enough of a value to tell later whether traced code would now be given another."""

    def __init__(self, value: Any) -> None:
        leaves, self._structure = _flatten(value)
        self._leaves = [_kept(leaf) for leaf in leaves]

    @property
    def has_data(self) -> bool:
        return any(kept is not None for kept in self._leaves)

    def narrow(self, captured: Collection[int]) -> bool:
        """Forget the arrays whose types alone were used. Returns whether any data is left."""
        for position, kept in enumerate(self._leaves):
            array = kept() if isinstance(kept, weakref.ref) else None
            if isinstance(array, ShapeOnlyArray) and array.jaxlint_variable not in captured:
                self._leaves[position] = None
        return self.has_data

    def differs_from(self, value: Any) -> bool:
        leaves, structure = _flatten(value)
        # A container that has grown is more likely a cache than a setting.
        if structure is None or structure.num_nodes != self._structure.num_nodes:
            return False
        pairs = zip(self._leaves, leaves, strict=False)
        return any(_has_changed(kept, leaf) for kept, leaf in pairs if kept is not None)


def holds_tracer(value: Any) -> bool:
    latest = value[-1] if isinstance(value, list | collections.deque) and value else value
    return any(map(staging.is_tracer, _flatten(latest)[0]))


def _flatten(value: Any) -> tuple[list[Any], Any]:
    if not (type(value) in (dict, list, tuple) and len(value) > MOST_LEAVES):
        # It may run the project's own code, or meet keys that cannot be sorted.
        with contextlib.suppress(Exception):
            leaves, structure = jax.tree.flatten(value)
            if len(leaves) <= MOST_LEAVES:
                return leaves, structure
    return [], None


def _kept(leaf: Any) -> Any:
    if isinstance(leaf, _SCALARS):
        return leaf
    if type(leaf) is np.ndarray and leaf.nbytes <= LARGEST_COPY and not is_hollow(leaf):
        return leaf.tobytes()
    is_array = isinstance(leaf, jax.Array | np.ndarray) and not staging.is_tracer(leaf)
    return weakref.ref(leaf) if is_array else None


def _has_changed(kept: Any, leaf: Any) -> bool:
    now = _kept(leaf)
    if now is None:
        return False
    if isinstance(kept, weakref.ref) or isinstance(now, weakref.ref):
        return not (isinstance(kept, weakref.ref) and kept() is leaf)
    return bool(kept != now) and repr(kept) != repr(now)  # NaN equals nothing.
