"""Expressions such as `config.rate` or `state["step"]`, which can be read without running code."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from ..project import live_frames
from ..script.syntax import last_name

# A name, and then attributes as ".name" and constant keys each in a tuple of its own.
Path = tuple[Any, ...]
MISSING = object()
_REPORTERS = frozenset(
    "print format str repr debug info warning warn error write add_scalar scalar write_scalars "
    "set_description set_postfix plot".split()
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# What an array with other values, but the same type, has in common with the one before.
_OF_THE_TYPE = (".shape", ".ndim", ".dtype", ".size")


def path_of(node: ast.AST) -> Path | None:
    """As much of an expression as is a path. That of `table[i].x` is `table`."""
    steps: list[Any] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            steps.append(f".{node.attr}")
        elif isinstance(node.slice, ast.Constant):
            steps.append((node.slice.value,))
        else:
            steps.clear()
        node = node.value
    return (node.id, *reversed(steps)) if isinstance(node, ast.Name) else None


def spelling(path: Path) -> str:
    return "".join(step if isinstance(step, str) else f"[{step[0]!r}]" for step in path)


@functools.cache
def paths_read(function: ast.AST) -> dict[Path, ast.expr]:
    """What a function computes with, and where it first does. Printing is not computing."""
    found: dict[Path, ast.expr] = {}
    # On some Pythons these are no variables of the function's own frame.
    targets = (n.target for n in ast.walk(function) if isinstance(n, ast.comprehension))
    bound = {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}

    def visit(node: ast.AST) -> None:
        name = last_name(getattr(node, "func", None))
        is_report = name in _REPORTERS
        if is_report or name == "len" or isinstance(node, (*_FUNCTIONS, ast.JoinedStr, ast.Assert)):
            return
        if (path := path_of(node)) and isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            if (
                isinstance(node.ctx, ast.Load)
                and path[0] not in bound
                and not set(_OF_THE_TYPE).intersection(path)
            ):
                found.setdefault(path, node)
            while isinstance(node, ast.Attribute | ast.Subscript):
                if isinstance(node, ast.Subscript):
                    visit(node.slice)
                node = node.value
        else:
            for child in ast.iter_child_nodes(node):
                visit(child)

    body = getattr(function, "body", [])
    for part in body if isinstance(body, list) else [body]:
        visit(part)
    return found


@dataclass(frozen=True)
class Variable:
    """A path, and the namespace that its name is in."""

    path: Path
    # A module's globals, the frame of a function, or a name and the value that it had.
    scope: Mapping[str, Any] | FrameType

    def links(self) -> Iterator[tuple[Any, Any, Any]]:
        """Each holder on the way, the key into it and the value there, as far as they exist."""
        scope, name = self.scope, self.path[0]
        value = (scope.f_locals if isinstance(scope, FrameType) else scope).get(name, MISSING)
        yield scope, name, value
        for step in self.path[1:]:
            holder, value = value, look_up(value, step)
            if value is MISSING:
                return
            if isinstance(holder, ModuleType):
                yield vars(holder), step[1:], value
            else:
                yield holder, step, value

    def value(self) -> Any:
        """For `model.apply`, where that is a method, this is the model."""
        *_, (_, _, value) = self.links()
        return value


def variable(frame: FrameType, path: Path) -> Variable:
    """What a path means in a frame. A closure's variable lives in the frame that made it."""
    name, code = path[0], frame.f_code
    if name in code.co_freevars:
        for outer in live_frames(frame.f_back):
            if name in outer.f_code.co_cellvars and _defines(outer.f_code, code):
                if outer.f_locals.get(name, MISSING) is frame.f_locals.get(name, MISSING):
                    return Variable(path, outer)
                break
    if name in code.co_varnames + code.co_cellvars + code.co_freevars:
        return Variable(path, {name: frame.f_locals.get(name, MISSING)})
    return Variable(path, frame.f_globals)


def _defines(outer: Any, inner: Any) -> bool:
    return any(c is inner or _defines(c, inner) for c in filter(inspect.iscode, outer.co_consts))


def look_up(holder: Any, step: Any) -> Any:
    if isinstance(step, tuple):
        with contextlib.suppress(LookupError, TypeError):
            for container in (dict, list, tuple):
                if issubclass(type(holder), container):
                    return container.__getitem__(holder, step[0])
        return MISSING
    if issubclass(type(holder), tuple) and step[1:] in getattr(holder, "_fields", ()):
        return getattr(holder, step[1:])
    value = inspect.getattr_static(holder, step[1:], MISSING)
    if inspect.ismemberdescriptor(value) and not inspect.isclass(holder):
        return getattr(holder, step[1:], MISSING)
    is_own = inspect.isfunction(value) and step[1:] in getattr(holder, "__dict__", ())
    return MISSING if hasattr(type(value), "__get__") and not is_own else value
