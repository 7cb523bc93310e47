"""Note when Python lets go of each eager array, which is when a real one would be freed."""

from __future__ import annotations

import math
import weakref
from typing import Any

from ..record import Lifetimes
from . import run_state
from .arrays import ShapeOnlyArray
from .recorder import Recorder
from .run_state import Dispatch

# These hand back their operand's own buffer, if it is already where it should be.
_MOVES = frozenset({"device_put", "stage", "reshard", "sharding_constraint"})


class LifetimeWatcher:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._freed: list[tuple[int, int]] = []
        self._sizes: list[tuple[int, int]] = []
        self._watched: dict[int, weakref.ref[Any]] = {}
        self._owners: dict[int, ShapeOnlyArray] = {}
        recorder.observations.append(Lifetimes(0, self._freed, self._sizes))
        run_state.current.on_delete = self._free

    def notice(self, dispatch: Dispatch) -> None:
        args, results = dispatch.args, dispatch.results
        if dispatch.primitive.name in _MOVES:
            for variable, source, moved in zip(dispatch.event.inputs, args, results, strict=False):
                if not _is_array(source):  # It stays on the host.
                    self._sizes.append((variable, 0))
                elif _bytes_on_device(source) == _bytes_on_device(moved):
                    self._owners[moved.jaxlint_variable] = source
        for array in filter(_is_array, (*args, *results)):
            self._watch(array)
        for result in filter(_is_array, results[:1]):
            if result.recipe:  # It keeps its operands in order to compute, as no real array does.
                recipe = result.recipe[0]
                recipe.args = [_unwatched_twin(arg) for arg in recipe.args]

    def stop(self) -> None:
        """What is still held outlives the last event."""
        self._freed += [(variable, len(self._recorder.events) + 1) for variable in [*self._watched]]
        self._watched.clear()

    def _watch(self, array: ShapeOnlyArray) -> None:
        variable = array.jaxlint_variable
        if variable not in self._watched:
            self._watched[variable] = weakref.ref(array, lambda _: self._free(variable))
            size = 0 if variable in self._owners else _bytes_on_device(array)
            if size != array.nbytes:
                self._sizes.append((variable, size))

    def _free(self, variable: int) -> None:
        if self._watched.pop(variable, None):
            self._freed.append((variable, len(self._recorder.events)))
            self._owners.pop(variable, None)


def _is_array(value: Any) -> bool:
    return isinstance(value, ShapeOnlyArray) and hasattr(value.aval, "dtype")


def _bytes_on_device(array: ShapeOnlyArray) -> int:
    shape = array.placement.shard_shape(array.shape) if array.placement else array.shape
    return int(math.prod(shape) * array.dtype.itemsize)


def _unwatched_twin(value: Any) -> Any:
    if not _is_array(value):
        return value
    twin = object.__new__(type(value))
    vars(twin).update(vars(value))
    return twin
