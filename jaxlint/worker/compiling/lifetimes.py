"""Note when Python lets go of each eager array, which is when a real one would be freed."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Sequence
from typing import Any

from ...shared.record import Lifetimes, RunOnCpu
from .. import run_state
from ..arrays import host_device
from ..arrays.placement import MOVES, is_on_host
from ..arrays.shape_only import ShapeOnlyArray
from ..recording.recorder import Recorder
from ..run_state import Dispatch


class LifetimeWatcher:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._freed: list[tuple[int, int]] = []
        self._sizes: list[tuple[int, int]] = []
        self._devices: list[tuple[int, int, int]] = []
        self._aliases: list[tuple[int, int]] = []
        self._on_cpu: set[int] = set()
        self._watched: dict[int, weakref.ref[Any]] = {}
        # An array keeps those whose buffers it shares.
        self._owners: dict[int, list[ShapeOnlyArray]] = {}
        recorder.observations.append(
            Lifetimes(0, self._freed, self._sizes, devices=self._devices, aliases=self._aliases)
        )
        run_state.current.on_delete = self._delete
        run_state.current.on_share = self._share

    def notice(self, dispatch: Dispatch) -> None:
        args, results = dispatch.args, dispatch.results
        if dispatch.primitive.name in MOVES:
            for variable, source, moved in zip(dispatch.event.inputs, args, results, strict=False):
                if not _is_array(source):  # It stays on the host.
                    self._sizes.append((variable, 0))
                elif _first_shard(source) == _first_shard(moved):
                    was_on_cpu = source.jaxlint_variable in self._on_cpu
                    if was_on_cpu == host_device.holds(moved.placement):
                        self._share(moved, [source])
        for array in filter(_is_array, (*args, *results)):
            self._watch(array)
        for result in filter(_is_array, results[:1]):
            if result.jaxlint_variable in self._on_cpu:
                self._recorder.observations.append(RunOnCpu(len(self._recorder.events) - 1))
            if result.recipe:  # It keeps its operands in order to compute, as no real array does.
                recipe = result.recipe[0]
                recipe.args = [_unwatched_twin(arg) for arg in recipe.args]

    def stop(self) -> None:
        """What is still held outlives the last event."""
        self._freed += [(variable, len(self._recorder.events) + 1) for variable in [*self._watched]]
        self._watched.clear()

    def _share(self, array: ShapeOnlyArray, others: Sequence[ShapeOnlyArray]) -> None:
        variable = array.jaxlint_variable
        owners = {
            owner.jaxlint_variable: owner
            for other in others
            for owner in self._owners.get(other.jaxlint_variable, [other])
        }
        self._owners[variable] = list(owners.values())
        self._aliases += [(variable, owner) for owner in owners]
        for watched in (*owners.values(), array):
            self._watch(watched)

    def _watch(self, array: ShapeOnlyArray) -> None:
        variable = array.jaxlint_variable
        if variable not in self._watched:
            self._watched[variable] = weakref.ref(array, lambda _: self._free(variable))
            is_on_cpu = host_device.holds(array.placement)
            size = 0 if is_on_cpu or variable in self._owners else _bytes_on_device(array)
            if size != array.nbytes:
                self._sizes.append((variable, size))
            if is_on_cpu:
                self._on_cpu.add(variable)
            elif array.placement and (span := _span_of_devices(array.placement)) != (0, 0):
                self._devices.append((variable, *span))

    def _delete(self, variable: int) -> None:
        for owner in self._owners.get(variable, ()):
            self._free(owner.jaxlint_variable)
        self._free(variable)

    def _free(self, variable: int) -> None:
        if self._watched.pop(variable, None):
            self._freed.append((variable, len(self._recorder.events)))
            self._owners.pop(variable, None)


def _is_array(value: Any) -> bool:
    return isinstance(value, ShapeOnlyArray) and hasattr(value.aval, "dtype")


def _bytes_on_device(array: ShapeOnlyArray) -> int:
    shape = array.placement.shard_shape(array.shape) if array.placement else array.shape
    return 0 if is_on_host(array) else int(math.prod(shape) * array.dtype.itemsize)


@functools.cache
def _span_of_devices(sharding: Any) -> tuple[int, int]:
    numbers = [device.id for device in sharding.device_set]
    return min(numbers), max(numbers)


def _first_shard(array: ShapeOnlyArray) -> tuple[Any, ...]:
    sharding = array.sharding
    return sharding.shard_shape(array.shape), _span_of_devices(sharding)[0], is_on_host(array)


def _unwatched_twin(value: Any) -> Any:
    if not _is_array(value):
        return value
    twin = object.__new__(type(value))
    vars(twin).update(vars(value))
    return twin
