"""Work out from a loop's source what the iterations that a dry run skips may assign."""

from __future__ import annotations

import ast
import dis
import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ...shared.record import Frame
from ..script.syntax import loop_at
from .paths import Variable, path_of


def assigned_on_some_iterations(frame: FrameType, loop: Frame) -> Iterator[tuple[int, Any]]:
    """The id of each holder, and its key. What every iteration assigns has been seen already."""
    node, code = loop_at(loop), frame.f_code
    branches = [inner for inner in ast.walk(node) if isinstance(inner, ast.If)] if node else []
    for inner in {inner for branch in branches for inner in ast.walk(branch)}:
        is_store = isinstance(getattr(inner, "ctx", None), ast.Store)
        path = path_of(inner if is_store else getattr(inner, "func", ast.Pass()))
        if path is None:
            continue
        is_local = path[0] in code.co_varnames + code.co_cellvars
        links = list(Variable(path, frame if is_local else frame.f_globals).links())
        holder, key, value = links[-1]
        if is_store and len(links) == len(path):
            yield id(holder), key
        elif not is_store and len(links) == len(path):
            yield from _assigned_by(value, None)
        elif not is_store and len(links) == len(path) - 1 and isinstance(path[-1], str):
            yield from _assigned_by(inspect.getattr_static(value, path[-1][1:], None), value)


def _assigned_by(function: Any, instance: Any) -> Iterator[tuple[int, Any]]:
    """The globals that a function sets, and the attributes that a method does."""
    for instruction in dis.get_instructions(function) if inspect.isfunction(function) else ():
        if instruction.opname == "STORE_GLOBAL":
            yield id(function.__globals__), instruction.argval
        elif instruction.opname == "STORE_ATTR" and instance is not None:
            yield id(instance), f".{instruction.argval}"
