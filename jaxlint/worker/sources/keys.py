"""Word a call so that it reads the same on any machine, and differs if its result may."""

from __future__ import annotations

import ast
import contextlib
import enum
import functools
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from .. import run_state
from ..arrays.unknowns import Unknown
from ..recording.array_types import dtype_name
from ..script.syntax import syntax_of

ANYTHING = "..."
LONGEST_SHOWN, MOST_ITEMS, DEEPEST = 60, 16, 5
_TIMES = re.compile(r"\d{6,}|\d{4}([-_:.T ]\d\d){2,}")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Keys:
    def __init__(self) -> None:
        # The project's own strings are no data, and may be shown.
        self.literals: set[str] = set()
        # The strings that sources gave, which a replay makes up.
        self.given: set[str] = set()

    def note_source(self, path: str) -> None:
        nodes = syntax_of(path).parents
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        self.literals.update(v for v in values if isinstance(v, str) and len(v) <= LONGEST_SHOWN)

    def of_call(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], is_method: bool = False
    ) -> str:
        """`function` is None unless it is the project's, whose code is then part of the key."""
        code = _Code(self, function) if function else None
        names = code.names if code else None
        shown = [self.of(value, names, is_method) for value in args] + [
            f"{name}={ANYTHING if name == 'seed' else self.of(value, names, is_method)}"
            for name, value in sorted(kwargs.items())
        ]
        return f"({', '.join(shown)})" + (f" code {code.digest}" if code else "")

    def of(self, value: Any, names: set[str] | None, is_method: bool, depth: int = DEEPEST) -> str:
        """Only the fields in `names` count, so that a loader is not stale for a learning rate."""
        kind = type(value)
        part = functools.partial(self.of, names=names, is_method=is_method, depth=depth - 1)
        if label := getattr(kind, "label_of", None):
            return f"<{label(value)}>"
        if isinstance(value, str | os.PathLike) and kind.__name__ != "Stub":
            return self._text(os.fsdecode(value), is_method)
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            if not is_method:
                return array_text(value)
            return f"array{list(value.shape)}" if value.shape else "number"
        if isinstance(value, Unknown):
            return "number"
        if value is None or kind in (bool, int, float, range, slice):
            return repr(value)
        if depth == 0:
            return ANYTHING
        if isinstance(value, list | tuple):
            if len(value) > MOST_ITEMS or (is_method and kind is list and len(value) > 4):
                return "[...]" if is_method else f"[{len(value)} items]"
            return f"[{', '.join(map(part, value))}]"
        if kind is functools.partial:
            return f"partial({part([value.func, *value.args, *sorted(value.keywords.items())])})"
        if is_own(value):
            return f"code {_Code(self, value, depth - 1).digest}"
        if isinstance(value, enum.Enum) and is_own(kind):
            return value.name
        fields = _fields(value)
        if fields is None or len(fields) > 1000:
            return ANYTHING
        if is_own(kind) and names is None and kind is not dict:
            return f"code {_Code(self, value, depth - 1).digest}"
        wanted = (n for n in fields if names is None or n in names)
        return f"fields {digest(sorted(f'{n}={part(fields[n])}' for n in wanted if n != 'seed'))}"

    def _text(self, text: str, is_method: bool) -> str:
        if text in self.literals:
            return repr(text)
        # What a tokenizer is given is data. What a loader is given says which data.
        if text in self.given or (is_method and not any(a.endswith(text) for a in sys.argv[1:])):
            return "str"
        places = (os.path.dirname(os.environ["TMPDIR"]), run_state.current.job.root)
        for place in (*places, os.path.expanduser("~")):
            text = text.replace(place, "")
        return f"str {digest(_TIMES.sub('', text))}"


class _Code:
    """A project's function, class or object, with the code and the settings that it refers to."""

    def __init__(self, keys: Keys, owner: Any, depth: int = DEEPEST) -> None:
        self.names: set[str] = set()
        self._texts: list[str] = []
        self._values: dict[str, Any] = {}
        self._seen: set[int] = set()
        # Those of the classes that it meets. Each counts once the code is seen to name it.
        self._members: dict[tuple[type, str], Any] = {}
        self._add(owner)
        followed: set[tuple[type, str]] = set()
        while named := [m for m in self._members if m not in followed and self._uses(m[1])]:
            followed.update(named)
            for base, name in named:
                self._refer(f"{base.__name__}.{name}", self._members[base, name])
        values = sorted(self._values.items())
        self.digest = digest(
            [*self._texts, *(f"{n}={keys.of(v, self.names, False, depth)}" for n, v in values)]
        )

    def _uses(self, member: str) -> bool:
        return member in self.names or member in ("__call__", "__getitem__", "__iter__")

    def _add(self, owner: Any) -> None:
        if id(owner) in self._seen:
            return
        self._seen.add(id(owner))
        if inspect.ismethod(owner):
            self._values["self"] = owner.__self__
            self._add(owner.__func__)
        elif isinstance(owner, type):
            self._meet(owner)
            for base in filter(is_own, owner.__mro__):
                for member in filter(is_own, vars(base).values()):
                    self._add(getattr(member, "__func__", member))
        elif not inspect.isfunction(owner):
            self._values["self"] = vars(owner)
            self._add(type(owner))
        elif node := _definition(function := inspect.unwrap(owner)):
            self._texts.append(ast.unparse(node))
            words = {_word(part) for part in ast.walk(node)}
            self.names |= words
            self._values[f"{function.__name__} defaults"] = function.__defaults__
            for name, value in _references(function, words):
                self._refer(name, value)

    def _meet(self, kind: type) -> None:
        for base in filter(is_own, kind.__mro__):
            self._members.update(((base, name), member) for name, member in vars(base).items())

    def _refer(self, name: str, value: Any) -> None:
        value = value if is_own(value) else _function_within(value)
        if is_own(value):
            self._add(value.__func__ if type(value) in (staticmethod, classmethod) else value)
            return
        self._meet(kind := type(value))
        is_of_a_library = callable(value) or inspect.ismodule(value)
        if not is_of_a_library or is_own(kind) or kind is functools.partial:
            self._values[name] = value


def _function_within(value: Any) -> Any:
    """That of a property, or of a wrapper such as `functools.cache`. Otherwise the value."""
    if type(value) is property:
        return value.fget
    if type(value) is functools.cached_property:
        return value.func
    inner = inspect.getattr_static(value, "__wrapped__", None)
    return inner if is_own(inner) else value


def _word(node: ast.AST) -> str:
    word = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", None)
    return word if isinstance(word, str) else ""


def _references(function: Any, words: set[str]) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has not been assigned yet.
            yield name, cell.cell_contents
    local = set(function.__code__.co_varnames + function.__code__.co_freevars)
    for name in sorted(words.intersection(function.__globals__) - local):
        yield name, (value := function.__globals__[name])
        if inspect.ismodule(value) and _owns(vars(value).get("__file__")):
            yield from ((word, vars(value)[word]) for word in sorted(words & set(vars(value))))


def _definition(function: Any) -> ast.AST | None:
    code = getattr(function, "__code__", None)
    if not (code and is_own(function)):
        return None
    return _definition_at(code.co_filename, code.co_firstlineno)


@functools.cache
def _definition_at(path: str, line: int) -> ast.AST | None:
    for node in syntax_of(path).parents:
        if isinstance(node, _DEFINITIONS):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            if first == line:
                return node
    return None


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """Of a dictionary or a configuration."""
    package = type(value).__module__.partition(".")[0]
    if package == "ml_collections" or isinstance(value, Mapping):
        with contextlib.suppress(Exception):  # A value may be missing, or fail to resolve.
            return dict(value.items())
    is_plain = package in ("argparse", "types") or is_own(type(value))
    if not is_plain or (own := getattr(value, "__dict__", None)) is None:
        return None
    bases = filter(is_own, reversed(type(value).__mro__))
    shared = (item for base in bases for item in vars(base).items() if item[0][:2] != "__")
    return {name: _function_within(member) for name, member in shared} | dict(own)


def is_own(value: Any) -> bool:
    """Whether it is a function, method or class of the project's."""
    if type(value) in (staticmethod, classmethod) or inspect.ismethod(value):
        value = value.__func__
    if type(value) is type(is_own):
        return _owns(value.__code__.co_filename)
    module = sys.modules.get(value.__module__) if issubclass(type(value), type) else None
    return _owns(getattr(module, "__file__", None))


def _owns(path: str | None) -> bool:
    return bool(path and run_state.current.recorder.project.owns(path))


def array_text(array: Any) -> str:
    return f"{dtype_name(array.dtype)}{list(array.shape)}"


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:8]
