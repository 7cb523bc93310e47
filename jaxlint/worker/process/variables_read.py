"""Note which environment variables a job reads."""

from __future__ import annotations

import ast
import inspect
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ...shared.places import JAXLINT_FOLDER, STANDARD_LIBRARY, is_installed
from ..project import position
from ..script.syntax import Syntax, syntax_of

# Among the names, this stands for which variables there are.
_ALL_NAMES = ""
_READ_ONE = "__contains__ __getitem__ get pop setdefault".split()
_READ_ALL = """__eq__ __iter__ __len__ __ne__ __or__ __reduce_ex__ __repr__ __reversed__ __ror__
    copy items keys popitem values""".split()


class _EnvironmentCopy(dict[Any, Any]):
    """Most copies are made for a command, and are never read. Git sets a date for each hook."""


class VariablesRead:
    def __init__(self) -> None:
        self.names: set[str] = set()

    def watch(self) -> None:
        kind = type(os.environ)
        for method in ("__getitem__", "__iter__", "__len__", "__repr__"):
            setattr(kind, method, self._watched(getattr(kind, method)))
        for method in _READ_ONE:
            setattr(_EnvironmentCopy, method, self._watched(getattr(dict, method)))
        for method in _READ_ALL:
            setattr(_EnvironmentCopy, method, self._reading_all(getattr(dict, method)))
        setattr(kind, "copy", lambda source: self._copy(source, sys._getframe(1)))  # noqa: B010

    def note_all(self) -> None:
        self.names.update((_ALL_NAMES, *os.environ))

    def _copy(self, environment: Any, caller: FrameType) -> dict[Any, Any]:
        variables = dict(os.environb if environment is os.environb else os.environ)
        if _may_be_watched(caller):
            return _EnvironmentCopy(variables)
        self.note_all()
        return variables

    def _watched(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def watching(environment: Any, *key: Any) -> Any:
            name = key[0] if key else _ALL_NAMES
            if isinstance(name, str | bytes) and not _is_our_look(sys._getframe(1)):
                self.names.add(os.fsdecode(name))
            return method(environment, *key)

        return watching

    def _reading_all(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def watching(*args: Any) -> Any:
            self.note_all()
            return method(*args)

        return watching


def _may_be_watched(caller: FrameType) -> bool:
    """Whether the copy stays clear of YAML, OmegaConf and pytrees, which need a true `dict`."""
    path = caller.f_code.co_filename
    if is_installed(path) or path.startswith(STANDARD_LIBRARY):
        return True
    is_local = caller.f_code.co_flags & inspect.CO_OPTIMIZED
    if not is_local and caller.f_locals.get("__name__") != "__main__":
        return False  # An attribute of a module or a class may be used from anywhere.
    syntax = syntax_of(path)
    if (call := syntax.node_at(position(caller))) is None:
        return False
    return all(
        isinstance(user, ast.Attribute | ast.Subscript)
        or (isinstance(user, ast.keyword) and user.arg == "env")
        for user in _users_of(call, syntax)
    )


def _users_of(value: ast.AST, syntax: Syntax) -> list[ast.AST]:
    """The nodes that take a value, directly or by a name that it is given."""
    match user := syntax.parents[value]:
        case ast.Assign(targets=[ast.Name(id=name)]):
            direct = []
        case ast.NamedExpr(target=ast.Name(id=name)):
            direct = [syntax.parents[user]]
        case _:
            return [user]
    loads = (n for n in syntax.parents if isinstance(n, ast.Name) and type(n.ctx) is ast.Load)
    return [*direct, *(syntax.parents[load] for load in loads if load.id == name)]


def _is_our_look(frame: FrameType) -> bool:
    """Whether jaxlint reads the environment for itself, and not on a script's behalf."""
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    code = frame.f_code
    # A comprehension is handed what it goes through, and so does not name it.
    is_deliberate = "environ" in code.co_names or code.co_name.endswith(("comp>", "<genexpr>"))
    return is_deliberate and code.co_filename.startswith(JAXLINT_FOLDER)
