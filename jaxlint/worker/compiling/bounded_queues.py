"""Find the arrays that are held by a `deque` with a `maxlen`, or by a list of a set length."""

from __future__ import annotations

import collections
import gc
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from ..arrays.shape_only import ShapeOnlyArray

_NOT_SEARCHED = (ShapeOnlyArray, type, ModuleType, FunctionType)
FEWEST_EMPTY_SLOTS = 2


def room_to_grow() -> dict[int, float]:
    """By variable, for arrays that only such queues hold: how many times as many they can hold."""
    queues = [q for q in gc.get_objects() if type(q) in (collections.deque, list) and _room(q)]
    objects, inner_references = _reachable(queues)
    # As Python's collector does it: what has more references than these is held from elsewhere.
    objects[0], inner_references[0] = object(), 0
    counts = {key: sys.getrefcount(objects[key]) - inner_references[key] for key in objects}
    shared = {key for key in objects if counts[key] > counts[0]} - set(map(id, queues))
    kept, _ = _reachable(objects[key] for key in shared)
    return {
        item.jaxlint_variable: room
        for queue in sorted(queues, key=_room)
        if (room := _room(queue))
        for key, item in _reachable([queue])[0].items()
        if isinstance(item, ShapeOnlyArray) and key not in kept
    }


def _room(queue: Any) -> float:
    """0 if it is empty or has no bound. A ring buffer starts as `[None] * capacity`."""
    if type(queue) is not list:
        return (queue.maxlen or 0) / len(queue) if queue else 0
    last = queue[-FEWEST_EMPTY_SLOTS:]
    if len(last) < FEWEST_EMPTY_SLOTS or any(item is not None for item in last):
        return 0
    filled = sum(item is not None for item in queue)
    is_filled_in_order = all(item is not None for item in queue[1:filled])
    return len(queue) / filled if filled and is_filled_in_order else 0


def _reachable(roots: Iterable[Any]) -> tuple[dict[int, Any], dict[int, int]]:
    """The objects, and how many references they have to each, by id."""
    objects = {id(root): root for root in roots}
    references: dict[int, int] = collections.defaultdict(int)
    pending = list(objects.values())
    while pending:
        holder = pending.pop()
        for item in () if issubclass(type(holder), _NOT_SEARCHED) else gc.get_referents(holder):
            references[id(item)] += 1
            if id(item) not in objects:
                objects[id(item)] = item
                pending.append(item)
    return objects, references
