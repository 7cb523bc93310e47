"""`tf.data`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..hollow import made_up
from .pipelines import Pipeline
from .tensors import leaves, map_tree, plain, stacked, unchanged
from .tf_ops import Tensor, constant

INFINITE_CARDINALITY = -1


class Dataset(Pipeline):
    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        return Dataset(lambda _: _as_tensors(tensors), 1)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        return Dataset.from_tensors(tensors).unbatch()

    @staticmethod
    def from_generator(generator: Any, *_types: Any, args: Any = (), **_kwargs: Any) -> Dataset:
        return Dataset(lambda _: _as_tensors(next(iter(generator(*args)))), None)

    @staticmethod
    def range(*bounds: int) -> Dataset:
        return Dataset(lambda _: Tensor(np.int64(0)), len(range(*bounds)))

    @staticmethod
    def zip(*datasets: Any) -> Dataset:
        tree = datasets[0] if len(datasets) == 1 else datasets
        count = min((d._count for d in leaves(tree) if d._count is not None), default=None)
        return Dataset(lambda last: map_tree(lambda d: d._make(last), tree), count)

    def map(self, map_func: Callable[..., Any], *_args: Any, **_kwargs: Any) -> Dataset:
        return self._mapped(lambda element: _as_tensors(_apply(map_func, element)))

    def flat_map(self, map_func: Callable[..., Any], *_args: Any, **_kwargs: Any) -> Dataset:
        inner = _apply(map_func, self._element(False))
        return Dataset(inner._make, inner._count and self._count and inner._count * self._count)

    interleave = flat_map

    def batch(self, batch_size: int, drop_remainder: bool = False, **_kwargs: Any) -> Dataset:
        return self._batched(int(batch_size), drop_remainder, _collate)

    def unbatch(self) -> Dataset:
        rows, last_rows = (len(leaves(self._make(last))[0]) for last in (False, True))
        count = self._count and (self._count - 1) * rows + last_rows
        return Dataset(lambda _: map_tree(_one_row, self._make(False)), count)

    def repeat(self, count: int | None = None) -> Dataset:
        return self._repeated(None if count == -1 else count)

    def take(self, count: int) -> Dataset:
        if count < 0 or (self._count is not None and count >= self._count):
            return self
        return Dataset(lambda _: self._make(False), int(count))

    def skip(self, count: int) -> Dataset:
        return Dataset(self._make, self._count and max(self._count - int(count), 0))

    def shard(self, num_shards: int, index: int) -> Dataset:
        return Dataset(self._make, self._count and len(range(index, self._count, num_shards)))

    def concatenate(self, dataset: Dataset) -> Dataset:
        return Dataset(self._make, self._count and dataset._count and self._count + dataset._count)

    def enumerate(self, start: int = 0) -> Dataset:
        return Dataset(lambda last: (Tensor(np.int64(start)), self._make(last)), self._count)

    def apply(self, transformation_func: Callable[[Dataset], Any]) -> Any:
        return transformation_func(self)

    cache = filter = ignore_errors = prefetch = shuffle = with_options = unchanged

    def cardinality(self) -> Tensor:
        return Tensor(np.int64(INFINITE_CARDINALITY if self._count is None else self._count))

    def __len__(self) -> int:
        if self._count is None:
            raise TypeError("The dataset is infinite.")
        return self._count

    def __bool__(self) -> bool:
        return True

    def as_numpy_iterator(self) -> Iterator[Any]:
        return iter(self._mapped(lambda element: map_tree(as_numpy, element)))

    def get_single_element(self) -> Any:
        return self._make(True)


def as_numpy(tensor: Any) -> Any:
    return tensor.array[()] if tensor.ndim == 0 else tensor.array


def _as_tensors(tree: Any) -> Any:
    # To TensorFlow a list is one tensor, unless it holds tensors.
    if isinstance(tree, list) and not any(isinstance(item, Tensor) for item in tree):
        return constant(tree)
    if isinstance(tree, dict):
        return {key: _as_tensors(value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = map(_as_tensors, tree)
        return type(tree)(*items) if hasattr(tree, "_fields") else tuple(items)
    return constant(tree)


def _apply(function: Callable[..., Any], element: Any) -> Any:
    return function(*element) if type(element) is tuple else function(element)


def _collate(element: Any, size: int) -> Any:
    return map_tree(lambda leaf: Tensor(stacked(leaf, size)), element)


def _one_row(tensor: Tensor) -> Tensor:
    row = plain(tensor.array[0])
    return Tensor(row if row.dtype.kind in "OSU" else made_up(row.shape, row.dtype))


API = {
    "tensorflow.data.Dataset": Dataset,
    "tensorflow.data.AUTOTUNE": -1,
    "tensorflow.data.experimental.AUTOTUNE": -1,
    "tensorflow.data.INFINITE_CARDINALITY": INFINITE_CARDINALITY,
}
