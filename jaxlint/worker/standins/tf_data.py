"""`tf.data`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..arrays.shape_only_numpy import made_up
from .pipelines import Pipeline, Shortlist, all_alike
from .tensors import leaves, map_tree, stacked, stacked_trees, unchanged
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
    def from_generator(
        generator: Any,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = (),
        output_signature: Any = None,
    ) -> Dataset:
        types = output_types or map_tree(lambda spec: spec.dtype, output_signature)
        return Dataset._of_stream(generator(*args))._mapped(lambda item: _typed(item, types))

    @staticmethod
    def range(*bounds: int) -> Dataset:
        return Dataset._of_records(range(*bounds))._mapped(lambda n: Tensor(np.int64(n)))

    @staticmethod
    def zip(*datasets: Any) -> Dataset:
        tree = datasets[0] if len(datasets) == 1 else datasets
        parts = leaves(tree)
        count = min((part._count for part in parts if part._count is not None), default=None)
        period = count or max(part._period for part in parts)

        def shortlist() -> Shortlist | None:
            found = [part._shortlist() for part in parts]
            if not all(found):
                return None
            positions = [at for each in found for at in each.positions if at < period]
            return Shortlist(positions, all(each.is_whole for each in found))

        return Dataset(lambda at: map_tree(lambda d: d._fresh(at), tree), count, shortlist, period)

    @property
    def element_spec(self) -> Any:
        """TensorFlow leaves open the sizes that vary, which only it can tell."""
        first, last = self._made(0), self._made(self._period - 1)
        is_alike = [x.shape for x in leaves(first)] == [x.shape for x in leaves(last)]
        if self._survey.is_ragged or not is_alike:
            raise NotImplementedError("the `element_spec` of elements that differ in shape")

        def spec(tensor: Tensor) -> SimpleNamespace:
            dtype = SimpleNamespace(as_numpy_dtype=tensor.dtype.type, name=tensor.dtype.name)
            return SimpleNamespace(shape=tensor.shape, dtype=dtype)

        return map_tree(spec, first)

    def map(self, map_func: Callable[..., Any], *_args: Any, **_kwargs: Any) -> Dataset:
        return self._mapped(lambda element: _as_tensors(_apply(map_func, element)))

    def flat_map(self, map_func: Callable[..., Any], *_args: Any, **_kwargs: Any) -> Dataset:
        @functools.lru_cache(1)
        def inner_at(position: int) -> Dataset:
            inner: Dataset = _apply(map_func, self._fresh(position))
            return inner

        if not (each := inner_at(0)._count):
            return inner_at(0)

        def make(position: int) -> Any:
            inner = inner_at(position // each)
            return inner._make(position % each % (inner._count or each))

        return Dataset(make, self._count and self._count * each, period=self._period * each)

    interleave = flat_map

    def batch(self, batch_size: int, drop_remainder: bool = False, **_kwargs: Any) -> Dataset:
        return self._batched(int(batch_size), drop_remainder, lambda b: stacked_trees(b, _stacked))

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        **_kwargs: Any,
    ) -> Dataset:
        return self._batched(int(batch_size), drop_remainder, lambda b: _padded(b, padded_shapes))

    def unbatch(self) -> Dataset:
        ends = (0, self._period - 1)
        rows, last_rows = (len(leaves(self._made(at))[0]) for at in ends)
        count = self._count and (self._count - 1) * rows + last_rows

        def make(position: int) -> Any:
            batch, row = divmod(position, rows)
            return map_tree(lambda tensor: _row(tensor, row), self._made(batch))

        is_alike = self._shortlist() is not None and not self._survey.is_ragged
        shortlist = all_alike if is_alike else lambda: None
        return Dataset(make, count, shortlist, count or self._period * rows)

    def repeat(self, count: int | None = None) -> Dataset:
        return self._repeated(None if count == -1 else count)

    def take(self, count: int) -> Dataset:
        if count < 0 or (self._count is not None and count >= self._count):
            return self
        return self._picked(lambda position: position, int(count))

    def skip(self, count: int) -> Dataset:
        left = 0 if count < 0 else self._count and max(self._count - int(count), 0)
        return self._picked(lambda position: position + int(count), left)

    def shard(self, num_shards: int, index: int) -> Dataset:
        count = self._count and len(range(index, self._count, num_shards))
        return self._picked(lambda position: index + position * num_shards, count)

    def concatenate(self, dataset: Dataset) -> Dataset:
        if (own := self._count) is None:
            return self
        return Dataset(
            lambda at: self._make(at) if at < own else dataset._make(at - own),
            None if dataset._count is None else own + dataset._count,
            period=own + dataset._period,
        )

    def enumerate(self, start: int = 0) -> Dataset:
        return self._mapped(lambda element: (Tensor(np.int64(start)), element))

    def apply(self, transformation_func: Callable[[Dataset], Any]) -> Any:
        return transformation_func(self)

    def filter(self, predicate: Callable[..., Any], name: Any = None) -> Dataset:
        return self._filtered(lambda element: _apply(predicate, element))

    cache = ignore_errors = prefetch = with_options = unchanged
    shuffle = Pipeline._shuffled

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
        return self._make(0)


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


def _typed(item: Any, types: Any) -> Any:
    if isinstance(types, dict):
        return {key: _typed(item[key], types[key]) for key in types}
    return tuple(map(_typed, item, types)) if isinstance(types, tuple) else constant(item, types)


def _apply(function: Callable[..., Any], element: Any) -> Any:
    return function(*element) if type(element) is tuple else function(element)


def _stacked(tensor: Tensor, count: int) -> Tensor:
    return Tensor(stacked(tensor, count))


def _row(tensor: Tensor, row: int) -> Tensor:
    return Tensor(tensor.array[row % len(tensor)])


def _padded(batch: list[Any], shapes: Any) -> Any:
    """To the stated sizes, and where there are none, to the longest."""
    first = batch[0]
    if isinstance(first, dict):
        return {key: _padded([b[key] for b in batch], shapes and shapes[key]) for key in first}
    if isinstance(first, tuple):
        columns = zip(*batch, strict=True)
        return tuple(_padded(list(c), shapes and shapes[i]) for i, c in enumerate(columns))
    longest = [max(axis) for axis in zip(*(t.shape for t in batch), strict=True)]
    stated = [None] * len(longest) if shapes is None else leaves(shapes)
    sizes = [
        n if size in (None, -1) else int(size) for size, n in zip(stated, longest, strict=True)
    ]
    return (
        Tensor(made_up((len(batch), *sizes), first.dtype)) if sizes else _stacked(first, len(batch))
    )


API = {
    "tensorflow.data.Dataset": Dataset,
    "tensorflow.data.AUTOTUNE": -1,
    "tensorflow.data.experimental.AUTOTUNE": -1,
    "tensorflow.data.INFINITE_CARDINALITY": INFINITE_CARDINALITY,
}
