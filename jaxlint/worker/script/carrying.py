"""Carry the mark of an unknown value through calls and subscripts that would drop it.

`int(n)`, `math.log(n)` and `sizes[n]` give ordinary numbers whatever they are given. Instrumented
code passes each callee and each subscripted object through here first.
"""

from __future__ import annotations

import collections
import random
import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import jax
import numpy as np

from .. import internals, run_state
from ..arrays import host_numpy, unknowns
from ..arrays.guesses import Guesses
from ..arrays.shape_only import ShapeOnlyArray
from ..arrays.unknowns import Unknown, is_made_up_integer, marked, origin_of, plain, replaced
from ..patches import Function
from ..standins.tensors import HostTensor
from .loops import Loops

_BUILTINS = (all, any, bool, complex, divmod, float, int, max, min, pow, range, round, sum)
_PLAIN = frozenset({bool, float, int, str})
# A script that draws more numbers than this between two JAX operations is making its data.
MOST_DRAWS_MARKED = 64
# These compute values from values, and never look at who calls them.
_COMPUTING = frozenset("math numpy _operator scipy sklearn statistics".split())
# These refuse a subclass of a number.
_SERIALISING = ("flax.serialization", "msgpack", "omegaconf", "orjson", "toml", "yaml")
_ARRAY_FUNCTIONS = tuple(
    f"jax{private}.{name}"
    for private in ("", "._src")
    for name in ("image", "lax", "nn", "numpy", "ops", "random", "scipy")
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_UNIT_DRAWS = ("rand", "random", "random_sample")
_CONTAINERS = (list, tuple, dict, collections.deque, np.ndarray)

_FILLED = (list, collections.deque, dict, set)
_ADDERS = frozenset({"add", "append", "extend", "setdefault", "update"})
_MAY_BE_MARKED = (Unknown, np.ndarray)

Carrier = Callable[..., Any]


class Carrying:
    def __init__(self, guesses: Guesses, loops: Loops) -> None:
        self._guesses, self._loops = guesses, loops
        self._by_module: dict[str, Carrier | None] = {}
        self._by_owner: dict[type, Carrier | None] = {}
        self._dispatcher = self._dispatch
        # By the id of the function, which each holds. These outlast the run.
        self._wrapped: dict[int, Function] = {id(f): partial(self._compute, f) for f in _BUILTINS}
        self._wrapped |= {id(f): partial(_as_text, f) for f in (bin, chr, hex, oct)}
        self._wrapped |= {id(len): guesses.length, id(filter): self._filter}
        self._wrapped[id(memoryview)] = _memoryview
        for module, function in host_numpy.replacements():
            carrier = self._draw if module == "numpy.random" else self._compute
            self._wrapped[id(function)] = partial(carrier, function)
        self._draws, self._work_at_draw = 0, 0

    # Instrumented code calls the four methods below, in its hottest loops too. With `may_read`,
    # the arguments, the index or the other operand may yet make the first unknown value.

    def callee(self, function: Any, may_read: bool) -> Any:
        if wrapped := self._wrapped.get(id(function)):
            return wrapped
        if function is type:
            return _type_of if self._guesses.has_unknowns or may_read else type
        is_watched = self._loops.is_sampling and type(function) is BuiltinFunctionType
        if is_watched and isinstance(function.__self__, _FILLED) and function.__name__ in _ADDERS:
            self._loops.filling(function.__self__)
        carrier = self._carrier(function)
        if carrier is None:
            return function
        is_needless = not (may_read or self._guesses.made_up) or function is jax.numpy.where
        if is_needless and carrier is self._dispatcher:  # Our own `where` looks at its caller.
            return function
        return partial(carrier, function)

    def subscripted(self, container: Any, may_read: bool, index: Any = None) -> Any:
        """`index` is given if that costs nothing."""
        if may_read and self._loops.is_sampling and isinstance(container, dict):
            self._loops.filling(container)
        is_plain = type(index) in _PLAIN and type(container) is not np.ndarray
        if is_plain or not (may_read or self._guesses.made_up):
            return container
        is_known = issubclass(type(container), _CONTAINERS) or isinstance(container, jax.Array)
        return _Subscripted(container, self._guesses) if is_known else container

    def left_operand(self, value: Any, may_read: bool, right: Any = None) -> Any:
        if type(value) is not float or type(right) in _PLAIN:
            return value
        return unknowns.receptive(value) if may_read or self._guesses.has_unknowns else value

    def updated(self, value: Any, may_read: bool, right: Any = None) -> Any:
        """The left of `losses += [loss]` or `total += count`."""
        if type(value) is list and self._loops.is_sampling:
            self._loops.filling(value)
        return self.left_operand(value, may_read, right)

    def _carrier(self, function: Any) -> Carrier | None:
        kind = type(function)
        if kind is BuiltinFunctionType or kind is MethodType:
            owner = type(function.__self__)
            if owner not in (ModuleType, NoneType):
                if owner not in self._by_owner:
                    self._by_owner[owner] = self._carrier_for_methods(owner)
                return self._by_owner[owner]
        elif issubclass(kind, type):
            # A class keeps what it is given, but NumPy's scalar types are functions.
            return self._compute if issubclass(function, np.generic) else None
        # Asking anything else for its module might run its `__getattr__`.
        is_named = kind in (FunctionType, BuiltinFunctionType) or kind.__module__.startswith("jax")
        module = getattr(function if is_named else kind, "__module__", None) or ""
        if module not in self._by_module:
            self._by_module[module] = self._carrier_for(module)
        return self._by_module[module]

    def _carrier_for_methods(self, owner: type) -> Carrier | None:
        if issubclass(owner, _GENERATORS):
            return self._draw
        if issubclass(owner, np.ndarray | np.generic | Unknown):
            return self._compute
        return self._dispatcher if issubclass(owner, jax.Array | jax.core.Tracer) else None

    def _carrier_for(self, module: str) -> Carrier | None:
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if run_state.current.recorder.project.owns(file):
            return None
        if module.startswith(_ARRAY_FUNCTIONS):
            return self._dispatcher
        is_computing = module.partition(".")[0] in _COMPUTING or module.startswith(_SERIALISING)
        return self._compute if is_computing else None

    def _compute(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        guesses, before, origin = self._guesses, self._guesses.made_up, None
        owner = getattr(function, "__self__", None) if guesses.has_unknowns else None
        is_plain = not kwargs and _PLAIN.issuperset(map(type, args))
        if guesses.has_unknowns and (not is_plain or isinstance(owner, _MAY_BE_MARKED)):
            args, owner = tuple(map(guesses.as_written, args)), guesses.as_written(owner)
            origin = origin_of((owner, *args, *kwargs.values()))
        if origin is None:
            result = function(*args, **kwargs)
            # It may have read an array's value, or met a marked one in a generator.
            return result if guesses.made_up == before else marked(result, guesses.latest)
        result = function(*replaced(args, plain), **replaced(kwargs, plain))
        sized = result[0] if type(result) is tuple and result else result  # As from `nonzero`.
        if isinstance(sized, range | np.ndarray) and _is_sized_by(function, args, kwargs, sized):
            guesses.sets_a_size(origin)
        return marked(result, origin)

    def _filter(self, test: Any, items: Any, /) -> Any:
        def passes(item: Any) -> bool:
            before = self._guesses.made_up
            is_kept = bool(test(item) if test else item)
            if self._guesses.made_up > before:
                self._guesses.sets_a_size(self._guesses.latest, may_not=True)
            return is_kept

        return filter(passes, items)

    def _draw(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        result = self._compute(function, *args, **kwargs)
        work = self._loops.work
        self._draws = self._draws + 1 if work == self._work_at_draw else 0
        self._work_at_draw = work
        if self._draws > MOST_DRAWS_MARKED or isinstance(result, Unknown):
            return result
        if not isinstance(result, int | float | np.number):
            return result
        result = marked(result, self._guesses.hand_out(_DRAWN))
        if getattr(function, "__name__", None) in _UNIT_DRAWS:
            result.between = (0, 1)
        return result

    def _dispatch(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        origin = origin_of((*args, *kwargs.values()))
        if origin is None or origin.is_drawn:
            return function(*args, **kwargs)
        try:
            # JAX reads such an array where it needs a size, and only there.
            return function(*replaced(args, _as_array), **replaced(kwargs, _as_array))
        except (TypeError, ValueError):
            self._guesses.sets_a_size(origin)  # It is a static argument.
        return function(*args, **kwargs)


_DRAWN = unknowns.Origin(None, is_drawn=True)


class _Subscripted:
    def __init__(self, container: Any, guesses: Guesses) -> None:
        self._container, self._guesses = container, guesses

    def __getitem__(self, index: Any) -> Any:
        container, guesses = self._container, self._guesses
        if type(index) is int:
            return guesses.as_written(container)[index]
        is_position = isinstance(index, ShapeOnlyArray) and isinstance(container, list | tuple)
        index = index.item() if is_position and index.dtype.kind in "iu" else index
        origin = origin_of(index)
        if origin is None or origin.is_drawn:
            return guesses.as_written(container)[index]
        if any(map(_decides_a_size, index if isinstance(index, tuple) else [index])):
            guesses.sets_a_size(origin)
        if isinstance(container, jax.Array):
            return container[replaced(index, _as_array)]
        return marked(container[index], origin)

    def __setitem__(self, index: Any, value: Any) -> None:
        container, guesses = self._container, self._guesses
        before = guesses.made_up
        container[index] = value
        if type(container) is np.ndarray and guesses.made_up:
            origin = guesses.latest if guesses.made_up > before else origin_of((index, value))
            if origin and not origin.is_drawn:
                guesses.note_written(container, origin)

    def __delitem__(self, index: Any) -> None:
        del self._container[index]


def _type_of(*args: Any, **kwargs: Any) -> Any:
    if len(args) == 1:
        return type(plain(args[0]))
    # A class is of the module that calls `type`.
    name, bases, namespace = args
    return type(
        name,
        bases,
        {"__module__": sys._getframe(1).f_globals.get("__name__"), **namespace},
        **kwargs,
    )


def _memoryview(value: Any, /) -> memoryview:
    """A stand-in's tensor has a buffer, as a real one does."""
    return memoryview(value.array if isinstance(value, HostTensor) else value)


def _as_text(function: Function, number: Any, /) -> Any:
    """These ask for an index, and yet make no size of it."""
    return function(int(number) if isinstance(number, ShapeOnlyArray) else number)


def _as_array(value: Any) -> Any:
    is_made_up = value.origin and not value.origin.is_drawn
    # A NumPy array that a trace closes over is a constant of another kind than a device array.
    is_constant = np.ndim(plain(value)) > 0 and internals.is_tracing()
    return run_state.current.guesses.as_array(value) if is_made_up and not is_constant else value


def _decides_a_size(index: Any) -> bool:
    if isinstance(index, slice):
        # With both ends unknown it is a window, such as `x[i : i + 8]`.
        ends = [is_made_up_integer(end) for end in (index.start, index.stop)]
        return any(ends) != all(ends) or is_made_up_integer(index.step)
    return isinstance(index, unknowns.UnknownArray) and index.dtype == bool


def _is_sized_by(function: Function, args: Any, kwargs: Any, result: Any) -> bool:
    """Whether the result would have another shape if the made-up numbers were larger."""

    def larger(value: Any) -> Any:
        is_made_up = value.origin and not value.origin.is_drawn
        return plain(value) + 1 if is_made_up and np.ndim(plain(value)) == 0 else plain(value)

    given = list(unknowns.unknowns_in((*args, *kwargs.values())))
    if getattr(function, "__name__", "") in unknowns.SIZED_BY_VALUES and len(args) < 3:
        return any(np.ndim(plain(value)) for value in given)
    if isinstance(result, range):
        return True
    if "out" in kwargs or all(np.ndim(plain(value)) for value in given):
        return False
    try:
        other = function(*replaced(args, larger), **replaced(kwargs, larger))
    except Exception:
        return True
    return bool(np.shape(other[0] if type(other) is tuple else other) != result.shape)
