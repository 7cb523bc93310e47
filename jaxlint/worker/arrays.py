"""Arrays that have a shape and no data."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from . import internals, run_state
from .hollow import made_up
from .influence import Reading

if TYPE_CHECKING:
    from .values import Recipe

    _Array = object  # `internals.register_array_type` fills in the abstract methods.
else:
    _Array = jax.Array


class ShapeOnlyArray(_Array):
    """Not a tracer, so a jit that closes over one still sees a constant."""

    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]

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
    format = None
    _impl = property(lambda self: internals.key_implementation(self.dtype))

    @property
    def sharding(self) -> Any:
        if self.placement is not None:
            return self.placement
        return jax.sharding.SingleDeviceSharding(jax.devices()[0])

    @property
    def device(self) -> Any:
        return next(iter(self.devices())) if len(self.devices()) == 1 else self.sharding

    def devices(self) -> Any:
        return self.sharding.device_set

    @property
    def addressable_shards(self) -> list[Any]:
        piece = self.addressable_data(0)
        return [jax.Shard(device, self.sharding, self.shape, piece) for device in self.devices()]

    global_shards = addressable_shards

    def addressable_data(self, _index: int) -> ShapeOnlyArray:
        return new_array(self.sharding.shard_shape(self.shape), self.dtype)

    def block_until_ready(self) -> ShapeOnlyArray:
        await_buffer(self, fetches=False)
        return self

    def copy_to_host_async(self) -> None:
        """There is nothing to copy."""

    def delete(self) -> None:
        """There is nothing to free."""

    def is_deleted(self) -> bool:
        return False

    def is_ready(self) -> bool:
        return True

    def on_device_size_in_bytes(self) -> int:
        return int(self.nbytes)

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
        return new_array, (self.shape, self.dtype)

    def __repr__(self) -> str:
        await_buffer(self, fetches=True)
        return f"Array(shape={self.shape}, dtype={self.dtype})"

    def __format__(self, specification: str) -> str:
        # Printing is no reason to compute.
        if self.shape or _is_key(self):
            return repr(self)
        await_buffer(self, fetches=True)
        return format(np.ones((), self.dtype).item(), specification)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"The truth value of an array of size {self.size} is ambiguous.")
        return bool(self._read(Reading.TRUTH))

    def __index__(self) -> int:
        if self.shape or not jnp.issubdtype(self.dtype, np.integer):
            raise TypeError("Only integer scalar arrays can be converted to a scalar index.")
        return operator.index(self._read(Reading.INTEGER))

    def __int__(self) -> int:
        return int(self._read_scalar(Reading.INTEGER))

    def __float__(self) -> float:
        return float(self._read_scalar(Reading.NUMBER))

    def __complex__(self) -> complex:
        return complex(self._read_scalar(Reading.NUMBER))

    def __array__(self, dtype: Any = None, context: Any = None, copy: Any = None) -> Any:
        return self._read(Reading.ARRAY).astype(dtype or self.dtype, copy=False)

    def _item(self, *index: Any) -> Any:
        return self._read(self._number_reading()).item(*index)

    def tolist(self) -> Any:
        return self._read(self._number_reading()).tolist()

    def tobytes(self, order: Any = "C") -> Any:
        return self._read(Reading.ARRAY).tobytes(order)

    def _number_reading(self) -> Reading:
        return Reading.INTEGER if self.dtype.kind in "iu" else Reading.NUMBER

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
        if any(array.aval.sharding.spec[:1]):  # JAX has no primitive that slices a sharded axis.
            return new_array(array.shape[1:], array.dtype)
        return jax.lax.index_in_dim(array, index, keepdims=False)

    def __length_hint__(self) -> int:
        return operator.length_hint(self._indices)


def await_buffer(array: ShapeOnlyArray, fetches: bool) -> None:
    """Note that a real run would wait here until the array had been computed."""
    current = run_state.current
    current.recorder.note_read(array)
    current.observers.timing.wait(array.jaxlint_variable, fetches)


def new_array(shape: Any, dtype: Any) -> ShapeOnlyArray:
    """An array whose values nobody knows."""
    narrowed = jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
    return array_of_type(internals.typeof(jax.ShapeDtypeStruct(shape, narrowed)))


def array_of_type(aval: Any) -> ShapeOnlyArray:
    return ShapeOnlyArray(aval, run_state.current.recorder.new_variable(aval))


@functools.cache
def register() -> None:
    internals.register_array_type(
        ShapeOnlyArray, lambda array: np.asarray(made_up(array.shape, array.dtype))
    )
    setattr(ShapeOnlyArray, "item", ShapeOnlyArray._item)  # noqa: B010


def _is_key(array: ShapeOnlyArray) -> bool:
    return bool(jnp.issubdtype(array.dtype, jax.dtypes.extended))
