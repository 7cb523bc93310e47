"""Run what a call leaves to its caller: the bodies of generators and coroutines."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
from collections.abc import Awaitable, Iterator
from types import CodeType, FrameType, GeneratorType
from typing import Any

import jax

from ...shared.record import Frame, Stop
from ..project import Project, position

MOST_ITEMS = 100
_CONTAINERS = (dict, list, tuple)


class Results:
    def __init__(self, project: Project, arguments: Any) -> None:
        """What is among `arguments` is the caller's own, and is left as it is."""
        self._project, self._given = project, set(map(id, _parts(arguments)))
        # What could not be run.
        self.stops: list[Stop] = []

    def complete(self, result: Any) -> list[Any]:
        """All that `result` holds, yields or comes to."""
        return [item for part in _parts(result) for item in self._completed(part)]

    def _completed(self, part: Any) -> list[Any]:
        if id(part) in self._given:
            return []
        if inspect.iscoroutine(part):
            return self.complete(_wait_for(part))
        if inspect.isasyncgen(part):
            items = _wait_for(self._awaited_items(part))
            return self.complete(items)
        if isinstance(part, GeneratorType | map | filter):
            items = list(itertools.islice(part, MOST_ITEMS))
            self._note_unfinished(getattr(part, "gi_frame", None))
            return self.complete(items)
        if (code := code_of(part)) and self._project.owns(code.co_filename):
            at, cause = start_of(code), f"`{code.co_name}` is returned, and nothing calls it"
            self.stops.append(Stop(cause, at, "early-exit", left=at, how="handed"))
        return [part]

    async def _awaited_items(self, generator: Any) -> list[Any]:
        items = []
        async for item in generator:
            items.append(item)
            if len(items) == MOST_ITEMS:
                break
        self._note_unfinished(generator.ag_frame)
        await generator.aclose()
        return items

    def _note_unfinished(self, frame: FrameType | None) -> None:
        if frame is not None and self._project.owns(frame.f_code.co_filename):
            cause = f"only the first {MOST_ITEMS} items of this generator were taken"
            stop = Stop(cause, position(frame), "skipped-iteration", left=_body_of(frame.f_code))
            self.stops.append(stop)


def beneath_wrappers(function: Any) -> Any:
    """What `partial` or one of JAX's transformations was given."""
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return function


def code_of(function: Any) -> CodeType | None:
    """None for what is not a function or a method, even if it can be called."""
    function = beneath_wrappers(function) if callable(function) else None
    is_function = inspect.isfunction(function) or inspect.ismethod(function)
    return getattr(function, "__code__", None) if is_function else None


def start_of(code: CodeType) -> Frame:
    return Frame(code.co_filename, code.co_firstlineno, 0, code.co_firstlineno, 0, code.co_name)


def _body_of(code: CodeType) -> Frame:
    first = code.co_firstlineno
    lines = {line for _, _, line in code.co_lines() if line and line > first} or {first}
    return Frame(code.co_filename, min(lines), 0, max(lines), 0, code.co_name)


def _parts(value: Any) -> Iterator[Any]:
    """A model is one part: the functions that it holds are for its own later use."""
    yield from jax.tree.leaves(value, is_leaf=lambda part: not isinstance(part, _CONTAINERS))


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    """In this thread, which has JAX's state, even if it is running an event loop already."""
    outer, loop = asyncio._get_running_loop(), asyncio.new_event_loop()
    asyncio._set_running_loop(None)
    try:
        return loop.run_until_complete(awaitable)
    finally:
        asyncio._set_running_loop(outer)
        loop.close()
