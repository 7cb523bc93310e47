"""Delete the arrays that a real call would, following JAX's matching of operands to results.

An array has a buffer on each of its devices. `device_put`, and the resharding of an operand, share
a buffer wherever the same device holds the same part.
"""

from __future__ import annotations

import math
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

import jax
from jax.interpreters.partial_eval import dce_jaxpr

from ...shared.record import Deletion
from .. import internals
from ..arrays.placement import concrete
from ..arrays.shape_only import ShapeOnlyArray

if TYPE_CHECKING:
    from ..recording.recorder import Recorder
    from ..run_state import Dispatch

# A device, and the part of an array that it holds.
Slot = tuple[int, str]
# The variable that it was made for, and its slot.
Buffer = tuple[int, Slot]
_RETURN_THEIR_OPERAND = ("device_put", "name", "stop_gradient")
_UNKNOWN = object()
_SPREAD_A_PROGRAM = ("reshard", "shard_map", "sharding_constraint")


class Donations:
    """A sharding of None is the default device. To ask for that would start a backend."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # By variable, the one whose buffers it may share.
        self._sources: dict[int, tuple[int, Any]] = {}
        # By the first variable of a chain of those, the arrays in the chain.
        self._families: defaultdict[int, list[weakref.ref[Any]]] = defaultdict(list)
        self._spread: dict[tuple[int, ...], bool] = {}

    def settle(self, dispatch: Dispatch) -> None:
        if dispatch.event.primitive in _RETURN_THEIR_OPERAND:
            self._share(dispatch)
        elif dispatch.event.params.get("donated"):
            for position, sharding in self._taken_over(dispatch):
                self._delete(dispatch.args[position], position, sharding)

    def _share(self, dispatch: Dispatch) -> None:
        semantics = dispatch.params.get("copy_semantics") or [None] * len(dispatch.args)
        for array, result, how in zip(dispatch.args, dispatch.results, semantics, strict=False):
            # One with an origin stands for a NumPy array, which is copied.
            is_on_device = isinstance(array, ShapeOnlyArray) and array.origin is None
            if is_on_device and getattr(how, "name", "") != "ALWAYS_COPY":
                self._sources[result.jaxlint_variable] = (array.jaxlint_variable, array.placement)
                family = self._families[self._first(array.jaxlint_variable)]
                family += map(weakref.ref, [result] if family else [array, result])

    def _first(self, variable: int) -> int:
        while variable in self._sources:
            variable = self._sources[variable][0]
        return variable

    def _buffers(self, array: Any, wanted: Any) -> set[Buffer]:
        """Those of an array that it would still use once it had the `wanted` sharding."""
        variable, found = array.jaxlint_variable, set[Buffer]()
        slots = _slots(array.placement, array.shape) & _slots(wanted, array.shape)
        while slots and variable in self._sources:
            source, sharding = self._sources[variable]
            shared = slots & _slots(sharding, array.shape)
            found.update((variable, slot) for slot in slots - shared)
            variable, slots = source, shared
        return found | {(variable, slot) for slot in slots}

    def _delete(self, array: Any, position: int, sharding: Any) -> None:
        family = self._families.get(self._first(array.jaxlint_variable), ())
        relatives = [each for ref in family if (each := ref()) is not None] or [array]
        if relatives[1:] or sharding != array.placement:
            gone = self._buffers(array, sharding)
            relatives = [each for each in relatives if gone & self._buffers(each, each.placement)]
        for each in relatives:
            each.delete()
        if variables := tuple([each.jaxlint_variable for each in relatives]):
            event = len(self._recorder.events) - 1
            self._recorder.observations.append(Deletion(event, position, variables))

    def _taken_over(self, dispatch: Dispatch) -> Iterable[tuple[int, Any]]:
        """The operands whose place a result takes, each with its sharding in the program."""
        params, args = dispatch.params, dispatch.args
        used = [True] * len(args)
        if not params.get("keep_unused"):
            jaxpr = internals.open_jaxpr(params["jaxpr"])[0]
            used = dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[1][-len(args) :]
        results = [r for r in dispatch.results if isinstance(r, ShapeOnlyArray)]
        shardings = {
            i: sharding
            for i, array in enumerate(args)
            if params["donated_invars"][i] and used[i] and isinstance(array, ShapeOnlyArray)
            if (sharding := self._sharding_inside(dispatch, i, results)) is not _UNKNOWN
        }
        operands = {i: _Shard(args[i], sharding) for i, sharding in shardings.items()}
        free = [_Shard(result, result.placement) for result in results]
        # Over several devices, JAX leaves more of the matching to XLA, which goes by bytes.
        is_spread = any(r.placement and r.placement.num_devices > 1 for r in results)
        keys: list[Callable[[_Shard], Hashable]] = [
            lambda shard: (shard.shape, shard.dtype, shard.memory),
            lambda shard: (shard.nbytes, is_spread or shard.dtype.itemsize, shard.memory),
        ]
        for key in keys:
            wanted, taken = Counter(map(key, free)), Counter[Hashable]()
            for position, shard in list(operands.items()):
                if taken[key(shard)] < wanted[key(shard)]:
                    taken[key(shard)] += 1
                    del operands[position]
                    yield position, shardings[position]
            free = [shard for shard in free if not _take(taken, key(shard))]

    def _sharding_inside(self, dispatch: Dispatch, position: int, results: list[Any]) -> Any:
        """Unknown where the compiler chooses it, and nothing shows how."""
        array = dispatch.args[position]
        if given := concrete(dispatch.params["in_shardings"][position]) or array.placement:
            return given
        placed = [result for result in results if result.placement is not None]
        if placed:
            return next((r.placement for r in placed if r.shape == array.shape), _UNKNOWN)
        return _UNKNOWN if self._is_spread(dispatch.event.bodies) else None

    def _is_spread(self, bodies: tuple[int, ...]) -> bool:
        if bodies not in self._spread:
            equations = (e for body in bodies for e in self._recorder.bodies[body].equations)
            self._spread[bodies] = any(
                e.primitive in _SPREAD_A_PROGRAM or self._is_spread(e.bodies) for e in equations
            )
        return self._spread[bodies]


class _Shard:
    def __init__(self, array: Any, sharding: Any) -> None:
        self.shape = sharding.shard_shape(array.shape) if sharding else array.shape
        self.dtype, self.nbytes = array.dtype, math.prod(self.shape) * array.itemsize
        self.memory = (sharding and internals.memory_kind_of(sharding)) or "device"


def _take(counts: Counter[Hashable], key: Hashable) -> bool:
    counts[key] -= 1
    return counts[key] >= 0


def _slots(sharding: Any, shape: tuple[int, ...]) -> set[Slot]:
    sharding = sharding or jax.sharding.SingleDeviceSharding(jax.devices()[0])

    def part(index: tuple[slice, ...]) -> str:
        bounds = [axis.indices(size) for axis, size in zip(index, shape, strict=True)]
        return f"{bounds} {sharding.memory_kind}"

    return {(d.id, part(index)) for d, index in sharding.devices_indices_map(shape).items()}
