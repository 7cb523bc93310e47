"""Grain. A pipeline runs on its source's first record, which stands for them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .pipelines import Pipeline
from .tensors import map_tree, stacked, unchanged


class Map:
    pass


class RandomMap:
    pass


class Filter:
    pass


@dataclass
class Batch:
    batch_size: int
    drop_remainder: bool = False
    batch_fn: Any = None


@dataclass
class IndexSampler:
    num_records: int
    shard_options: Any = None
    shuffle: bool = False
    num_epochs: int | None = None
    seed: int | None = None


class MapDataset(Pipeline):
    @staticmethod
    def source(source: Any) -> MapDataset:
        return MapDataset(lambda _: source[0], len(source))

    @staticmethod
    def range(*bounds: int) -> MapDataset:
        return MapDataset.source(range(*bounds))

    def map(self, transform: Any, *extra: Any) -> MapDataset:
        function = getattr(transform, "map", None) or getattr(transform, "random_map", transform)
        return self._mapped(lambda element: function(element, *extra))

    def random_map(self, transform: Any, seed: Any = None) -> MapDataset:
        return self.map(transform, np.random.default_rng(0))

    def batch(self, batch_size: int, drop_remainder: bool = False, batch_fn: Any = None) -> Any:
        def collate(element: Any, size: int) -> Any:
            if batch_fn:
                return batch_fn([element] * size)
            return map_tree(lambda leaf: stacked(leaf, size), element)

        return self._batched(batch_size, drop_remainder, collate)

    def repeat(self, num_epochs: int | None = None, **_options: Any) -> MapDataset:
        return self._repeated(num_epochs)

    def apply(self, transformations: Any) -> MapDataset:
        dataset = self
        for step in transformations if isinstance(transformations, Sequence) else [transformations]:
            if isinstance(step, Batch):
                dataset = dataset.batch(step.batch_size, step.drop_remainder, step.batch_fn)
            elif isinstance(step, RandomMap):
                dataset = dataset.random_map(step)
            elif not isinstance(step, Filter):
                dataset = dataset.map(step)
        return dataset

    filter = mp_prefetch = prefetch = seed = shuffle = to_iter_dataset = unchanged

    def __len__(self) -> int:
        return np.iinfo(np.int64).max if self._count is None else self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return MapDataset(self._make, self._count and len(range(self._count)[index]))
        return self._element(index + 1 == self._count)

    slice = __getitem__


def _data_loader(data_source: Any, sampler: Any, operations: Any = (), **_options: Any) -> Any:
    epochs = sampler.num_epochs if isinstance(sampler, IndexSampler) else 1
    return MapDataset.source(data_source).repeat(epochs).apply(operations)


def _load(
    source: Any,
    num_epochs: int | None = None,
    transformations: Any = (),
    batch_size: int | None = None,
    drop_remainder: bool = False,
    **_options: Any,
) -> Any:
    dataset = MapDataset.source(source).repeat(num_epochs).apply(transformations)
    return dataset.batch(batch_size, drop_remainder) if batch_size else dataset


_NAMES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (Batch, Filter, IndexSampler, Map, MapDataset, RandomMap)},
    **{f"{kind.__name__}Transform": kind for kind in (Filter, Map, RandomMap)},
    "BatchOperation": Batch,
    "DataLoader": _data_loader,
    "InMemoryDataSource": unchanged,
    "load": _load,
}
API = {f"grain.{name}": value for name, value in _NAMES.items()}
