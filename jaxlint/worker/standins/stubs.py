"""Stand-ins for packages that a dry run must not use, or cannot find."""

from __future__ import annotations

import contextlib
import dis
import importlib.util
import linecache
import pathlib
import re
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

from ...shared import libraries
from .. import run_state, standins

ITEMS_IN_A_STUB = 2

# Given a stub's name and arguments, the calling frame, and whether that decorates a function.
on_call: Callable[[str, list[Any], FrameType, bool], None] = lambda *_: None  # noqa: E731


class StubUsedAsData(Exception):
    """Not a `TypeError`, which JAX would catch and reword."""

    def __init__(self, name: str) -> None:
        super().__init__(f"it needs data from `{name}`, which a dry run does not load")
        self.source = name


class Stub:
    """Accepts anything and does nothing, but never passes for an array or a size."""

    # Whether any package has been replaced in this run.
    _is_in_use = False

    def __init__(self, name: str, is_result: bool = False) -> None:
        self._stub_name, self._is_result = name, is_result
        Stub._is_in_use = True

    def __getattr__(self, attribute: str) -> Any:
        if attribute in ("shape", "dtype", "__jax_array__", "__array_interface__"):
            function = None if self._is_result else standins.find(f"{self._stub_name}.{attribute}")
            return function or self._refuse()
        if attribute == "__version__":
            return _version_of(self._stub_name) or self
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        if attribute == "config" and self._stub_name in ("wandb", "wandb.init", "wandb.run"):
            return _wandb_config
        if self._is_result:
            return self  # It is known by the call that made it, which a setting can replace.
        name = f"{self._stub_name}.{attribute}"
        adapter = run_state.current.returns.for_stub(name) or standins.find(name)
        return _stub(name) if adapter is None else adapter

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        package = self._stub_name.partition(".")[0]
        if package in libraries.JAX_PACKAGES | libraries.LAUNCHERS and is_missing(self._stub_name):
            # It can be imported and left unused, but to skip a call would hide JAX work.
            raise ModuleNotFoundError(f"No module named {package!r}", name=package)
        if self._stub_name == "wandb.init" and not self._is_result:
            _wandb_config.update(kwargs.get("config"))
        run_state.current.loops.work += 1
        run_state.current.observers.timing.hand_over(*args, *kwargs.values())
        is_decorating = len(args) == 1 and _is_decorating(sys._getframe(1), args[0])
        on_call(self._stub_name, [*args, *kwargs.values()], sys._getframe(1), is_decorating)
        if is_decorating:
            return args[0]
        # Data that passes through, as it does through `tfds.as_numpy`, keeps its origin.
        passed = (arg for arg in args[:1] if isinstance(arg, Stub) and arg._is_result)
        return next(passed, _stub(self._stub_name, is_result=True))

    def __mro_entries__(self, _bases: tuple[Any, ...]) -> tuple[type]:
        return (type("StubBase", (), {"__init__": lambda *_, **__: None}),)

    def __iter__(self) -> Iterator[Stub]:
        return iter([self] * _items_wanted(sys._getframe(1)))

    def _same(self, *_args: Any) -> Stub:
        return self

    __getitem__ = __next__ = __enter__ = __neg__ = __or__ = __ror__ = _same
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _same
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _same

    def _refuse(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise StubUsedAsData(self._stub_name)

    __array__ = __index__ = __int__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __setitem__(self, *_args: Any) -> None:
        """Nothing reads it back."""

    __delitem__ = __setitem__

    def __len__(self) -> int:
        # Only `len` itself lets a TypeError through; `list` and `zip` go on to iterate.
        raise TypeError("a stand-in has no length") from StubUsedAsData(self._stub_name)

    def __bool__(self) -> bool:
        current = run_state.current
        if not is_missing(self._stub_name):
            return True
        return current.branches.truth_of(current.guesses.unknown(True), sys._getframe(1))

    def __exit__(self, *_exception: Any) -> None:
        """Exceptions pass through."""

    def __instancecheck__(self, instance: Any) -> bool:
        """A stated result may stand for an object of any class of a missing package."""
        if type(instance) is not SimpleNamespace or not is_missing(self._stub_name):
            return False
        current = run_state.current
        return current.branches.truth_of(current.guesses.unknown(True), sys._getframe(1))

    def __format__(self, _specification: str) -> str:
        return self._stub_name

    def __repr__(self) -> str:
        return self._stub_name

    __fspath__ = __repr__


class _TrackerStub(Stub, str):  # type: ignore[misc]
    """A script writes out a run's id, name or folder like any other text."""

    def __new__(cls, name: str, is_result: bool = False) -> _TrackerStub:
        return str.__new__(cls, name)

    def __add__(self, other: Any) -> Any:
        return self._stub_name + other if isinstance(other, str) else self

    def __radd__(self, other: Any) -> Any:
        return other + self._stub_name if isinstance(other, str) else self

    __len__ = str.__len__


class _WandbConfig(dict[str, Any]):
    """A script reads back the settings that it gave. Any other is a sweep's to give."""

    def __missing__(self, key: str) -> Stub:
        return Stub("wandb.config", is_result=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def update(self, settings: Any = None, *_args: Any, **_kwargs: Any) -> None:  # type: ignore[override]
        if not isinstance(settings, Stub):
            is_mapping = hasattr(settings, "keys")
            super().update(settings if is_mapping else getattr(settings, "__dict__", {}))

    def as_dict(self) -> dict[str, Any]:
        return dict(self)


_wandb_config = _WandbConfig()


def _stub(name: str, is_result: bool = False) -> Stub:
    is_tracker = libraries.package_of(name) in libraries.TRACKERS
    return (_TrackerStub if is_tracker else Stub)(name, is_result)


def _version_of(package: str) -> str | None:
    """The installed one, or else the project's pin. A stand-in is as good as any recent one."""
    import importlib.metadata

    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    pin = re.compile(
        rf"(?<![\w.-]){re.escape(package).replace('_', '[-_]')} *[=>~]= *(\d+(?:\.\d+)*)"
    )
    for name in ("requirements.txt", "pyproject.toml", "setup.py", "environment.yml"):
        path = pathlib.Path(run_state.current.recorder.project.root, name)
        if path.is_file() and (found := pin.search(path.read_text(errors="replace"))):
            return found[1]
    return None if is_missing(package) else "99.0.0"


def may_have_imported(module: str) -> bool:
    """Whether a module exists that a replaced package might have imported for the script."""
    return Stub._is_in_use and importlib.util.find_spec(module) is not None


def is_missing(name: str) -> bool:
    """Whether a stub stands for a package that jaxlint would have run, had it been installed."""
    return not libraries.is_within(name, libraries.REPLACEABLE)


class _ModuleView(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["__viewed__"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__.pop(name, None)
        setattr(self.__dict__["__viewed__"], name, value)


def module_view(module: ModuleType, /, **replacements: Any) -> ModuleType:
    """`module` with some attributes replaced, for those who are handed the view only."""
    view = _ModuleView(module.__name__)
    view.__dict__.update(replacements, __viewed__=module)
    return view


def _items_wanted(caller: FrameType) -> int:
    """As many as the caller is unpacking into, if it is."""
    operation, argument = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    return argument if dis.opname[operation] == "UNPACK_SEQUENCE" else ITEMS_IN_A_STUB


def _is_decorating(caller: FrameType, value: Any) -> bool:
    line = linecache.getline(caller.f_code.co_filename, caller.f_lineno).lstrip()
    return callable(value) and line.startswith(("@", "def ", "class "))
