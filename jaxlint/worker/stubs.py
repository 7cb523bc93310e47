"""Stand-ins for packages that a dry run must not use, or cannot find."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, ModuleType
from typing import Any, NoReturn

from . import session

ITEMS_IN_A_STUB = 2


class StubUsedAsData(Exception):
    """Not a `TypeError`, which JAX would catch and reword."""

    def __init__(self, name: str) -> None:
        super().__init__(f"it needs data from `{name}`, which a dry run does not load")


class Stub:
    """Accepts anything and does nothing, but never passes for an array or a size."""

    def __init__(self, name: str) -> None:
        self._stub_name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute in ("shape", "dtype", "__jax_array__"):
            self._refuse()
        if attribute.startswith("_") and attribute != "__version__":
            raise AttributeError(attribute)
        name = f"{self._stub_name}.{attribute}"
        return _ADAPTERS.get(name) or Stub(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        session.current.loops.work += 1
        return args[0] if len(args) == 1 and _is_decorating(sys._getframe(1), args[0]) else self

    def __mro_entries__(self, _bases: tuple[Any, ...]) -> tuple[type]:
        return (type("StubBase", (), {"__init__": lambda *_, **__: None}),)

    def __iter__(self) -> Iterator[Stub]:
        return iter([self] * ITEMS_IN_A_STUB)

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

    def __exit__(self, *_exception: Any) -> None:
        """Exceptions pass through."""

    def __instancecheck__(self, _instance: Any) -> bool:
        return False

    def __format__(self, _specification: str) -> str:
        return self._stub_name

    def __repr__(self) -> str:
        return self._stub_name

    __fspath__ = __repr__


class _ProgressBar(Stub):
    def __init__(self, iterable: Any = None, *_args: Any, **_kwargs: Any) -> None:
        super().__init__("tqdm")
        self._iterable: Sequence[Any] = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self._iterable)

    def __len__(self) -> int:
        return len(self._iterable)

    @staticmethod
    def write(*_args: Any, **_kwargs: Any) -> None:
        """Nobody is watching."""


def _subplots(nrows: int = 1, ncols: int = 1, **_options: Any) -> tuple[Stub, Stub]:
    return Stub("matplotlib.figure"), _Axes([n for n in (nrows, ncols) if n > 1])


class _Axes(Stub):
    """A grid that unpacks into as many axes as were asked for."""

    def __init__(self, shape: list[int]) -> None:
        super().__init__("matplotlib.axes")
        self._shape = shape

    def __iter__(self) -> Iterator[Stub]:
        return iter([_Axes(self._shape[1:])] * (self._shape[0] if self._shape else 1))


_ADAPTERS: dict[str, Callable[..., Any]] = {
    "matplotlib.pyplot.subplots": _subplots,
    "flax.training.checkpoints.restore_checkpoint": lambda ckpt_dir, target, *_, **__: target,
}
for _module in ("tqdm", "tqdm.auto", "tqdm.autonotebook", "tqdm.notebook", "tqdm.rich"):
    _ADAPTERS[f"{_module}.tqdm"] = _ProgressBar
    _ADAPTERS[f"{_module}.trange"] = lambda *bounds, **_: _ProgressBar(range(*bounds))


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


def _is_decorating(caller: FrameType, value: Any) -> bool:
    line = linecache.getline(caller.f_code.co_filename, caller.f_lineno).lstrip()
    return callable(value) and line.startswith(("@", "def ", "class "))
