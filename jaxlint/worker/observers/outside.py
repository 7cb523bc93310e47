"""Tell the objects that existed before a trace from those that it made."""

from __future__ import annotations

import collections
import gc
import inspect
import sys
from collections.abc import Iterable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import jax

from ..project import Project
from .snapshots import MOST_LEAVES, SCALARS

DEEPEST = 7
MOST_OBJECTS = 50_000


def reachable_from(frames: Iterable[FrameType], project: Project) -> dict[int, Any]:
    """By id, what those frames and the project's modules hold, within a few references."""
    modules = [m for m in list(sys.modules.values()) if _is_projects(m, project)]
    spaces = [vars(module) for module in modules]
    spaces += [space for frame in frames for space in (frame.f_locals, frame.f_globals)]
    level = [v for space in spaces for k, v in list(space.items()) if k != "__builtins__"]
    found: dict[int, Any] = {}
    for _ in range(DEEPEST):
        fresh = {id(v): v for v in level if id(v) not in found and not isinstance(v, SCALARS)}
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
