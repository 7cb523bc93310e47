"""What the stand-ins for TensorFlow and PyTorch share: a tensor, and trees of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..arrays.shape_only_numpy import made_up


class HostTensor:
    """A NumPy array behind another library's methods."""

    __array_priority__ = 50
    __hash__ = object.__hash__

    def __init__(self, value: Any) -> None:
        self.array = plain(value)

    shape = property(lambda self: self.array.shape)
    dtype = property(lambda self: self.array.dtype)
    ndim = property(lambda self: self.array.ndim)

    def numpy(self) -> Any:
        return self.array

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.array.astype(dtype or self.dtype) if dtype or copy else self.array

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return map(type(self), self.array)

    def __getitem__(self, index: Any) -> Any:
        return type(self)(self.array[map_tree(unwrap, index)])

    def __repr__(self) -> str:
        return f"Tensor(shape={self.array.shape}, dtype={self.dtype})"

    def result_of(self, result: Any, other: Any) -> Any:
        """Only a floating-point tensor sets the width of a result. In NumPy, any operand may."""
        dtypes = (self.dtype, getattr(other, "dtype", self.dtype))
        floats = [dtype for dtype in dtypes if jnp.issubdtype(dtype, np.floating)]
        if jnp.issubdtype(result.dtype, np.floating):
            result = result.astype(max(floats, key=lambda d: d.itemsize, default=np.float32))
        return type(self)(result)


def _binary(function: Callable[[Any, Any], Any], reflected: bool) -> Callable[[Any, Any], Any]:
    def method(self: HostTensor, other: Any) -> Any:
        operands = (self.array, unwrap(other))
        return self.result_of(plain(function(*(operands[::-1] if reflected else operands))), other)

    return method


def _delegate(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda self: function(self.array)


for _name in "add sub mul truediv floordiv mod pow matmul and or lt le gt ge eq ne".split():
    _function = getattr(operator, f"__{_name}__")
    setattr(HostTensor, f"__{_name}__", _binary(_function, reflected=False))
    setattr(HostTensor, f"__r{_name}__", _binary(_function, reflected=True))
for _function in (int, float, bool, operator.index):
    setattr(HostTensor, f"__{_function.__name__}__", _delegate(_function))
setattr(HostTensor, "__neg__", lambda self: self * -1)  # noqa: B010


def unwrap(value: Any) -> Any:
    return value.array if isinstance(value, HostTensor) else value


def plain(value: Any) -> Any:
    """A NumPy array, which stays shape-only if it was."""
    return np.asanyarray(map_tree(unwrap, value))


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, Mapping):
        return {key: map_tree(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = [map_tree(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_tree(found.append, tree)
    return found


def stacked(element: Any, count: int) -> Any:
    """A batch of `count` elements like this one."""
    array = plain(element)
    if array.dtype.kind in "OSU":
        return np.broadcast_to(array, (count, *array.shape))
    return made_up((count, *array.shape), array.dtype)


def stacked_trees(batch: Sequence[Any], stack: Callable[[Any, int], Any] = stacked) -> Any:
    """The libraries stack only arrays of one shape, so the first speaks for the rest."""
    return map_tree(lambda leaf: stack(leaf, len(batch)), batch[0])


def resized(image: Any, size: Sequence[int], first_axis: int, dtype: Any = None) -> Any:
    """An image with its height and width, which start at `first_axis`, replaced."""
    array = plain(image)
    shape = list(array.shape)
    start = first_axis % len(shape)
    shape[start : start + 2] = [int(n) for n in size]
    return made_up(shape, dtype or array.dtype)


def unchanged(value: Any, *_args: Any, **_kwargs: Any) -> Any:
    return value
