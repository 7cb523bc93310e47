"""Arrays that have a shape and no data."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import internals, run_state
from ..patches import Function
from .guesses import IDLE_BUDGET, Reading
from .shape_only_numpy import made_up
from .unknowns import Origin, Unknown, plain

if TYPE_CHECKING:
    from .values import Counter, Recipe

    _Array = object  # `internals.register_array_type` fills in the abstract methods.
else:
    _Array = jax.Array


class ShapeOnlyArray(_Array):
    """Not a tracer, so a jit that closes over one still sees a constant."""

    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]
    _is_deleted = False
    # The way that a branch took it. Another that tests it must agree.
    truth: bool | None = None
    # If it stands for a made-up number or NumPy array: where that came from, and its value.
    origin: Origin | None = None
    made_up_value: Any = None
    # In place of a recipe, which can be worked out from it.
    counter: Counter | None = None

    def __init__(
        self,
        aval: Any,
        variable: int,
        site: int | None = None,
        recipe: tuple[Recipe, int] | None = None,
        placement: Any = None,
    ) -> None:
        self.aval = aval
        self.jaxlint_variable = variable
        self.jaxlint_site = site
        self.recipe = recipe
        self.placement = placement

    shape = property(lambda self: self.aval.shape)
    dtype = property(lambda self: self.aval.dtype)
    ndim = property(lambda self: self.aval.ndim)
    size = property(lambda self: self.aval.size)
    weak_type = property(lambda self: self.aval.weak_type)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.dtype.itemsize)
    committed = _committed = property(lambda self: self.placement is not None)
    is_fully_addressable = True
    is_fully_replicated = property(lambda self: self.sharding.is_fully_replicated)
    format = property(lambda self: internals.format_type()(None, self.sharding))
    traceback = None
    _impl = property(lambda self: internals.key_implementation(self.dtype))

    @property
    def sharding(self) -> Any:
        if self.placement is not None:
            return self.placement
        return jax.sharding.SingleDeviceSharding(jax.devices()[0])

    def place(self, sharding: Any) -> None:
        self.aval, self.placement = internals.type_when_placed(self.aval, sharding), sharding

    @property
    def device(self) -> Any:
        return next(iter(self.devices())) if len(self.devices()) == 1 else self.sharding

    def devices(self) -> Any:
        return self.sharding.device_set

    def platform(self) -> str:
        return "cpu"

    @property
    def addressable_shards(self) -> list[Any]:
        return [
            jax.Shard(device, self.sharding, self.shape, self.addressable_data(index))
            for index, device in enumerate(internals.devices_in_order(self.sharding))
        ]

    global_shards = addressable_shards

    def addressable_data(self, index: int) -> ShapeOnlyArray:
        if self.placement is None:
            return self
        shard = new_array(self.placement.shard_shape(self.shape), self.dtype)
        device = internals.devices_in_order(self.placement)[index]
        kind = self.placement.memory_kind
        shard.place(jax.sharding.SingleDeviceSharding(device, memory_kind=kind))
        run_state.current.on_share(shard, [self])
        return shard

    def block_until_ready(self) -> ShapeOnlyArray:
        await_buffer(self, fetches=False)
        return self

    def copy_to_host_async(self) -> None:
        """There is nothing to copy."""

    def delete(self) -> None:
        """It can still be used, so that the run goes on and a rule can report the use."""
        self._is_deleted = True
        run_state.current.on_delete(self.jaxlint_variable)

    def is_deleted(self) -> bool:
        return self._is_deleted

    def is_ready(self) -> bool:
        return True

    def on_device_size_in_bytes(self) -> int:
        return int(self.addressable_data(0).nbytes) * len(self.devices())

    def unsafe_buffer_pointer(self) -> int:
        return id(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return _Rows(self)

    def __reduce__(self) -> tuple[Any, ...]:
        await_buffer(self, fetches=True)
        return new_array, (self.shape, self.dtype, self.weak_type)

    def __repr__(self) -> str:
        await_buffer(self, fetches=True)
        return f"Array(shape={self.shape}, dtype={self.dtype})"

    def __format__(self, specification: str) -> str:
        if self.shape or _is_key(self):
            return repr(self)
        await_buffer(self, fetches=True)
        # Printing is no reason to compute, but an integer may become part of a name.
        value = (
            run_state.current.guesses.true_value(self, IDLE_BUDGET)
            if self.dtype.kind in "iu"
            else None
        )
        return format((np.ones((), self.dtype) if value is None else value).item(), specification)

    def __str__(self) -> str:
        return format(self)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"The truth value of an array of size {self.size} is ambiguous.")
        await_buffer(self, fetches=True)
        return run_state.current.branches.truth_of(self, sys._getframe(1))

    def __index__(self) -> int:
        if self.shape or not jnp.issubdtype(self.dtype, np.integer):
            raise TypeError("Only integer scalar arrays can be converted to a scalar index.")
        return operator.index(self._read(Reading.INDEX))

    def __int__(self) -> int:
        value = self._read_scalar(Reading.NUMBER)
        # A made-up fraction must not become a count of zero.
        least = 1 if isinstance(value, Unknown) else int(plain(value))
        return max(least, int(plain(value)))

    def __float__(self) -> float:
        return float(self._read_scalar(Reading.NUMBER))

    def __complex__(self) -> complex:
        return complex(self._read_scalar(Reading.NUMBER))

    def __array__(self, dtype: Any = None, context: Any = None, copy: Any = None) -> Any:
        return self._read(Reading.ARRAY).astype(dtype or self.dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        return np.array(self._read(Reading.ARRAY)).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def _item(self, *index: Any) -> Any:
        return self._read(Reading.NUMBER).item(*index)

    def tolist(self) -> Any:
        return self._read(Reading.NUMBER).tolist()

    def tobytes(self, order: Any = "C") -> Any:
        return self._read(Reading.ARRAY).tobytes(order)

    def _read_scalar(self, reading: Reading) -> Any:
        if self.shape:
            raise TypeError("Only scalar arrays can be converted to Python scalars.")
        return self._read(reading)

    def _read(self, reading: Reading) -> Any:
        if _is_key(self):
            raise TypeError("JAX array with PRNGKey dtype cannot be converted to a NumPy array.")
        await_buffer(self, fetches=True)
        return run_state.current.guesses.read(self, reading)


class _Rows:
    """Unlike a generator, this knows how many rows are left, as a loop to be cut needs."""

    def __init__(self, array: Any) -> None:
        self._array, self._indices = array, iter(range(len(array)))

    def __iter__(self) -> _Rows:
        return self

    def __next__(self) -> Any:
        index, array = next(self._indices), self._array
        sharding = internals.sharding_in_type(array.aval)
        if sharding and any(sharding.spec[:1]):  # JAX has no primitive that slices a sharded axis.
            return new_array(array.shape[1:], array.dtype)
        return jax.lax.index_in_dim(array, index, keepdims=False)

    def __length_hint__(self) -> int:
        return operator.length_hint(self._indices)


def await_buffer(array: ShapeOnlyArray, fetches: bool) -> None:
    """Note that a real run would wait here until the array had been computed."""
    current = run_state.current
    current.recorder.note_read(array)
    current.observers.timing.wait(array.jaxlint_variable, fetches)


def new_array(shape: Any, dtype: Any, weak_type: bool = False) -> ShapeOnlyArray:
    """An array whose values nobody knows."""
    narrowed = jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
    return array_of_type(
        internals.typeof(jax.ShapeDtypeStruct(shape, narrowed, weak_type=weak_type))
    )


def array_of_type(aval: Any, placement: Any = None) -> ShapeOnlyArray:
    return ShapeOnlyArray(aval, run_state.current.recorder.new_variable(aval), placement=placement)


def install() -> None:
    _register()
    internals.wrap_fetch(_fetch)


@functools.cache
def _register() -> None:
    internals.register_array_type(
        ShapeOnlyArray, lambda aval: np.asarray(made_up(aval.shape, aval.dtype))
    )
    setattr(ShapeOnlyArray, "item", ShapeOnlyArray._item)  # noqa: B010


def _fetch(fetch: Function) -> Function:
    """`device_get` gives keys back as keys."""

    def fetched(value: Any) -> Any:
        if isinstance(value, ShapeOnlyArray) and _is_key(value):
            await_buffer(value, fetches=True)
            return value
        return fetch(value)

    return fetched


def _is_key(array: ShapeOnlyArray) -> bool:
    return bool(jnp.issubdtype(array.dtype, jax.dtypes.extended))
