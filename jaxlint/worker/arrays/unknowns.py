"""Numbers and NumPy arrays that say that their value is not the one a real run would have.

Each is a subclass of its ordinary type, so it stays marked in any container. Arithmetic passes the
mark on. `script/carrying.py` does the same for the functions that would drop it.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...shared.record import Frame
from .. import internals, run_state
from ..internals import scalars

# A longer container is searched at its start and its end only.
MOST_ITEMS_SEARCHED = 256
SIZED_BY_VALUES = frozenset({"argwhere", "bincount", "flatnonzero", "nonzero", "unique", "where"})
_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)
_COMPARISONS = "eq ne lt le gt ge".split()


@dataclass(frozen=True)
class Origin:
    """Where project code was given the value."""

    at: Frame | None
    # A random number is a true one, and so may set a size. Only what it decides is open.
    is_drawn: bool = False
    # Whether the dry run could have computed it, had it known that it mattered.
    is_computable: bool = False
    # Whether it is the length of a container that a cut loop has left short.
    is_a_length: bool = False


class Unknown:
    origin: Origin | None = None
    # The way that it was taken by a branch. Another that tests it must agree.
    truth: bool | None = None
    # What a random number is known to lie between.
    between: tuple[float, float] | None = None

    def __bool__(self) -> bool:
        return run_state.current.branches.truth_of(self, sys._getframe(1))

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return marked, (plain(self), self.origin)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        result = carried(getattr(ufunc, method), inputs, kwargs)
        if ufunc in _ORDERINGS and isinstance(result, UnknownArray) and result.size > 1:
            result.flat[0], result.flat[-1] = True, False  # Some pass the test, and some do not.
        return result


class _Number(Unknown):
    base_type: Any

    def __repr__(self) -> str:
        return repr(plain(self))

    def __str__(self) -> str:
        return str(plain(self))

    def __format__(self, specification: str) -> str:
        return format(plain(self), specification)

    def __hash__(self) -> int:
        if isinstance(self, int | np.integer):  # It may decide how many keys a set has.
            run_state.current.guesses.sets_a_size(self.origin, may_not=True)
        return hash(plain(self))


class _LikeItsBase(type):
    """A library may keep a value's type, and require it of the next value."""

    base_type: type

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.base_type) or type(value) is cls


class UnknownArray(Unknown, np.ndarray[Any, Any]):
    def __array_finalize__(self, source: Any) -> None:
        self.origin = getattr(source, "origin", None)

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in SIZED_BY_VALUES and not (function is np.where and args[1:]):
            run_state.current.guesses.sets_a_size(self.origin)
        implementation = getattr(function, "_implementation", function)
        return carried(implementation, args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        return marked(plain(self)[index], self.origin)

    def __repr__(self) -> str:
        return repr(plain(self))

    def __str__(self) -> str:
        return str(plain(self))

    def item(self, *index: Any) -> Any:
        return marked(plain(self).item(*index), self.origin)

    def tolist(self) -> Any:
        return marked(plain(self).tolist(), self.origin)


def marked(value: Any, origin: Origin | None) -> Any:
    """`value`, with the numbers in it marked. Anything else is left as it is."""
    kind: Any = type(value)
    if origin is None or (isinstance(value, Unknown) and value.origin):
        return value
    if kind in (list, tuple, set):
        return kind(marked(item, origin) for item in value)
    if kind is np.bool_ or (kind is np.ndarray and not origin.is_drawn):
        result: Any = np.asarray(value).view(UnknownArray)
    elif kind in (bool, int, float) or isinstance(value, np.integer | np.floating):
        result = _number_type(kind)(value)
    else:
        return value
    result.origin = origin
    return result


def receptive(number: float) -> Any:
    """A known float that passes on the mark of an integer, as an ordinary one does not."""
    return _number_type(float)(number)


def plain(value: Any) -> Any:
    if isinstance(value, _Number):
        return value.base_type(int.__int__(value) if isinstance(value, int) else value)
    return np.ndarray.view(value, np.ndarray) if isinstance(value, UnknownArray) else value


def replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A container is copied only if it holds something marked."""
    if isinstance(value, Unknown):
        return replace(value)
    if type(value) not in (dict, list, tuple) or not any(True for _ in unknowns_in(value)):
        return value
    if type(value) is dict:
        return {key: replaced(item, replace) for key, item in value.items()}
    return type(value)(replaced(item, replace) for item in value)


def unknowns_in(value: Any, depth: int = 4) -> Iterator[Any]:
    if isinstance(value, Unknown):
        yield value
    elif isinstance(value, slice):
        yield from unknowns_in((value.start, value.stop, value.step))
    elif depth and (parts := _parts(value)):
        most = MOST_ITEMS_SEARCHED >> 4 - depth
        for part in itertools.chain(itertools.islice(parts, most), _last(parts, most)):
            if type(part) not in (int, float, str):
                yield from unknowns_in(part, depth - 1)


def origin_of(value: Any) -> Origin | None:
    """A made-up value outranks a random one."""
    origins = [unknown.origin for unknown in unknowns_in(value) if unknown.origin]
    return min(origins, key=lambda origin: origin.is_drawn, default=None)


def carried(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function on the ordinary values, and mark its result."""
    result = function(*replaced(args, plain), **replaced(kwargs, plain))
    return marked(result, origin_of((*args, *kwargs.values())))


def is_made_up_integer(value: Any) -> bool:
    is_made_up = isinstance(value, Unknown) and value.origin and not value.origin.is_drawn
    return bool(is_made_up) and isinstance(value, int | np.integer)


def _parts(value: Any) -> Any:
    if type(value) is dict:
        return value.values()
    return value if type(value) in (list, tuple, set, type({}.values())) else None


def _last(parts: Any, most: int) -> Any:
    return parts[-16:] if len(parts) > most and isinstance(parts, list | tuple) else ()


@functools.cache
def _number_type(base: type) -> Any:
    methods: dict[str, Any] = {"base_type": base, "__module__": base.__module__}
    for name in (*_ARITHMETIC, *_COMPARISONS):
        operation = getattr(operator, f"__{name}__")
        methods[f"__{name}__"] = _binary(operation, is_reflected=False)
        if name in _ARITHMETIC:
            methods[f"__r{name}__"] = _binary(operation, is_reflected=True)
    unary: Any = {"abs": abs, "neg": operator.neg, "pos": operator.pos, "invert": operator.invert}
    for name, operation in {**unary, "round": round, "trunc": math.trunc}.items():
        methods[f"__{name}__"] = _unary(operation)
    methods["__hash__"] = _Number.__hash__
    # NumPy takes a scalar's dtype from its first base, so the methods cannot be inherited.
    for owner in (Unknown, _Number):
        methods |= {name: f for name, f in vars(owner).items() if callable(f)}
    kind = _LikeItsBase(base.__name__, (int if base is bool else base, _Number), methods)
    scalars.register_subclass(kind, plain, _for_jax)
    return kind


def _binary(operation: Callable[[Any, Any], Any], is_reflected: bool) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        if type(other) in (int, float) and not self.between:  # By far the commonest.
            operands = (other, plain(self)) if is_reflected else (plain(self), other)
            return marked(operation(*operands), self.origin)
        if isinstance(other, list | tuple) and operation is operator.mul:
            run_state.current.guesses.sets_a_size(self.origin)
            return other * plain(self)
        if not isinstance(other, int | float | np.number | np.ndarray):
            return NotImplemented
        result = carried(operation, (other, self) if is_reflected else (self, other), {})
        if self.between and type(other) in (int, float) and type(plain(result)) is bool:
            low, high = self.between
            return result if low < other < high else plain(result)
        return result

    return method


def _unary(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: carried(operation, operands, {})


def _for_jax(value: Any) -> Any:
    """JAX must not compute a true value from one that was made up."""
    if value.origin and not value.origin.is_drawn and not internals.is_tracing():
        return run_state.current.guesses.as_array(value)
    return internals.canonicalize(plain(value))


@functools.cache
def register() -> None:
    scalars.register_subclass(UnknownArray, plain, _for_jax)


def install() -> None:
    register()
    scalars.wrap_dimension(_watching_sizes)


def _watching_sizes(canonicalize: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A library may hand JAX a size that it was given long before, as a layer does."""

    def watched(size: Any) -> Any:
        if type(size) is not int and isinstance(size, Unknown):
            run_state.current.guesses.sets_a_size(size.origin)
        return canonicalize(size)

    return watched
