"""NumPy arrays whose values are made up: one element, repeated by strides of zero."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import run_state
from .unknowns import SIZED_BY_VALUES

SMALLEST_SHAPE_ONLY = 64 << 20


class ShapeOnlyNumpyArray(np.ndarray[Any, Any]):
    """Common operations give shape-only results. Any other fills the array in, at its real cost."""

    # False once the one element no longer speaks for them all.
    is_uniform = False

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if (out := kwargs.pop("out", None)) and isinstance(out[0], ShapeOnlyNumpyArray):
            out[0].is_uniform = False
            return out[0]
        operands: list[Any] = [x if np.isscalar(x) else np.asarray(x) for x in inputs]
        shape = _result_shape(ufunc, method, [np.shape(x) for x in operands], kwargs)
        if shape is None or out or kwargs.get("where", True) is not True:
            return getattr(ufunc, method)(*operands, **kwargs, **({"out": out} if out else {}))
        samples = [x if np.isscalar(x) else _first(x) for x in inputs]
        with np.errstate(all="ignore"):
            element = np.asarray(getattr(ufunc, method)(*samples, **kwargs)).flat[0]
        if not shape:
            return run_state.current.guesses.unknown(element)
        result = repeat(element, shape)
        result.is_uniform = all(np.isscalar(x) or is_uniform(x) for x in inputs)
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in SIZED_BY_VALUES and not (function is np.where and args[1:]):
            run_state.current.guesses.distrust_what_follows()
        if function in (np.tril, np.triu) and self.ndim > 1:
            return made_up(self.shape, self.dtype)
        if function is np.concatenate and kwargs.get("out") is None:  # `stack` comes here too.
            return _concatenated(*args, **kwargs)
        return super().__array_function__(function, types, args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, np.ndarray) and index.dtype.kind in "iu":
            return repeat(_first(self), index.shape + self.shape[1:])
        if isinstance(index, ShapeOnlyNumpyArray) and index.dtype == bool:
            run_state.current.guesses.distrust_what_follows()
        item = super().__getitem__(index)
        is_known = self.is_uniform or isinstance(item, np.ndarray)
        return item if is_known else run_state.current.guesses.unknown(item)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.is_uniform = False

    def __reduce__(self) -> tuple[Any, ...]:
        return repeat, (_first(self), self.shape)

    def astype(self, dtype: Any, *_args: Any, **_kwargs: Any) -> Any:
        result = repeat(_first(self).astype(dtype), self.shape)
        if isinstance(result, ShapeOnlyNumpyArray):
            result.is_uniform = self.is_uniform
        return result

    def copy(self, order: Any = "C") -> Any:
        return self.astype(self.dtype)

    def view(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().view(*args, **kwargs)
        except ValueError:  # Elements of another size need real strides.
            return np.array(self).view(*args, **kwargs)


def is_large(shape: Sequence[int], dtype: Any) -> bool:
    """Whether an array is too large to be worth making for a dry run."""
    if run_state.current.computes:
        return False
    return math.prod(map(int, shape)) * int(np.dtype(dtype).itemsize) >= SMALLEST_SHAPE_ONLY


def repeat(element: Any, shape: Sequence[int]) -> Any:
    """A shape-only array of `shape`. One with no elements, or no axes, is an ordinary array."""
    sizes, buffer = tuple(map(int, shape)), np.array(element).reshape(-1)[:1]
    if not sizes or 0 in sizes or buffer.dtype.kind == "O":
        return np.resize(buffer, sizes)
    return ShapeOnlyNumpyArray(sizes, buffer.dtype, buffer.view(np.uint8), 0, (0,) * len(sizes))


def made_up(shape: Sequence[int], dtype: Any) -> Any:
    """Ones are safe to divide by; as indices, only zeros are always in range."""
    is_indices = len(shape) > 0 and np.dtype(dtype).kind in "iu"
    return repeat((np.zeros if is_indices else np.ones)((), dtype), shape)


def is_shape_only(value: Any) -> bool:
    """Whether this is a shape-only array, or a view that NumPy or JAX has taken of one."""
    return isinstance(value, np.ndarray) and value.size > 1 and not any(value.strides)


def is_uniform(array: Any) -> bool:
    if isinstance(array, ShapeOnlyNumpyArray):
        return array.is_uniform
    return isinstance(array, np.ndarray) and array.size > 0 and bool((array == array.flat[0]).all())


def _first(array: Any) -> Any:
    plain = np.asarray(array)
    return np.array(plain[(slice(0, 1),) * plain.ndim])


def _concatenated(arrays: Any, axis: int | None = 0, **options: Any) -> Any:
    parts = [np.asarray(part) for part in arrays]
    element = np.concatenate([_first(part) for part in parts], axis, **options).flat[0]
    if axis is None:
        return repeat(element, [sum(part.size for part in parts)])
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return repeat(element, shape)


def _result_shape(
    ufunc: Any, method: str, shapes: list[tuple[int, ...]], kwargs: dict[str, Any]
) -> tuple[int, ...] | None:
    if ufunc.nout != 1 or any(0 in shape for shape in shapes):
        return None
    if method == "reduce":
        (shape,), axis = shapes, kwargs.get("axis", 0)
        axes = range(len(shape)) if axis is None else np.atleast_1d(axis) % len(shape)
        if kwargs.get("keepdims"):
            return tuple(1 if i in axes else n for i, n in enumerate(shape))
        return tuple(n for i, n in enumerate(shape) if i not in axes)
    if method == "__call__" and ufunc is np.matmul:
        left, right = shapes
        if left[-1] != right[-min(2, len(right))]:
            return None
        columns = right[-1:] if len(right) > 1 else ()
        return np.broadcast_shapes(left[:-2], right[:-2]) + left[-2:-1] + columns
    return np.broadcast_shapes(*shapes) if method == "__call__" and not ufunc.signature else None
