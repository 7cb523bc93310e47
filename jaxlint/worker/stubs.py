"""Stand-ins for packages that a dry run must not use, or cannot find."""

from __future__ import annotations

import dis
import inspect
import linecache
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any, NoReturn

from .. import libraries
from . import run_state, standins
from .influence import Reading

ITEMS_IN_A_STUB = 2


class StubUsedAsData(Exception):
    """Not a `TypeError`, which JAX would catch and reword."""

    def __init__(self, name: str) -> None:
        super().__init__(f"it needs data from `{name}`, which a dry run does not load")
        self.source = name


class Stub:
    """Accepts anything and does nothing, but never passes for an array or a size."""

    def __init__(self, name: str, is_result: bool = False) -> None:
        self._stub_name, self._is_result = name, is_result

    def __getattr__(self, attribute: str) -> Any:
        if attribute in ("shape", "dtype", "__jax_array__", "__array_interface__"):
            self._refuse()
        if attribute.startswith("_") and attribute != "__version__":
            raise AttributeError(attribute)
        if self._is_result:
            return self  # It is known by the call that made it, which a setting can replace.
        name = f"{self._stub_name}.{attribute}"
        adapter = run_state.current.returns.for_stub(name) or standins.find(name)
        return Stub(name) if adapter is None else adapter

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        package = self._stub_name.partition(".")[0]
        if package in libraries.JAX_PACKAGES | libraries.LAUNCHERS and self._is_missing():
            # It can be imported and left unused, but to skip a call would hide JAX work.
            raise ModuleNotFoundError(f"No module named {package!r}", name=package)
        run_state.current.loops.work += 1
        run_state.current.observers.timing.hand_over(*args, *kwargs.values())
        if len(args) == 1 and _is_decorating(sys._getframe(1), args[0]):
            return args[0]
        for function in filter(inspect.isfunction, (*args, *kwargs.values())):
            if self._is_missing():
                run_state.current.handed_over[function.__code__] = package
        # Data that passes through, as it does through `tfds.as_numpy`, keeps its origin.
        passed = (arg for arg in args[:1] if isinstance(arg, Stub) and arg._is_result)
        return next(passed, Stub(self._stub_name, is_result=True))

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
        if self._is_missing():
            run_state.current.guesses.account_for(Reading.TRUTH)
        return True

    def _is_missing(self) -> bool:
        """Whether it stands for a package that jaxlint would have run, had it been installed."""
        return not libraries.is_within(self._stub_name, libraries.ALWAYS_STUBBED)

    def __exit__(self, *_exception: Any) -> None:
        """Exceptions pass through."""

    def __instancecheck__(self, _instance: Any) -> bool:
        return False

    def __format__(self, _specification: str) -> str:
        return self._stub_name

    def __repr__(self) -> str:
        return self._stub_name

    __fspath__ = __repr__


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
