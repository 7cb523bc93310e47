"""Grain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .pipelines import Pipeline
from .tensors import stacked_trees, unchanged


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
class ShardOptions:
    shard_index: int
    shard_count: int
    drop_remainder: bool = False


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
        return MapDataset._of_records(source)

    @staticmethod
    def range(*bounds: int) -> MapDataset:
        return MapDataset.source(range(*bounds))

    def map(self, transform: Any, *extra: Any) -> MapDataset:
        function = getattr(transform, "map", None) or getattr(transform, "random_map", transform)
        return self._mapped(lambda element: function(element, *extra))

    def random_map(self, transform: Any, seed: Any = None) -> MapDataset:
        return self.map(transform, np.random.default_rng(0))

    def filter(self, transform: Any) -> MapDataset:
        return self._filtered(getattr(transform, "filter", transform))

    def batch(self, batch_size: int, drop_remainder: bool = False, batch_fn: Any = None) -> Any:
        return self._batched(batch_size, drop_remainder, batch_fn or stacked_trees)

    def repeat(self, num_epochs: int | None = None, **_options: Any) -> MapDataset:
        return self._repeated(num_epochs)

    def apply(self, transformations: Any) -> MapDataset:
        dataset = self
        for step in transformations if isinstance(transformations, Sequence) else [transformations]:
            if isinstance(step, Batch):
                dataset = dataset.batch(step.batch_size, step.drop_remainder, step.batch_fn)
            elif isinstance(step, RandomMap):
                dataset = dataset.random_map(step)
            else:
                dataset = dataset.filter(step) if isinstance(step, Filter) else dataset.map(step)
        return dataset

    mp_prefetch = prefetch = seed = to_iter_dataset = unchanged
    shuffle = Pipeline._shuffled

    def __len__(self) -> int:
        return np.iinfo(np.int64).max if self._count is None else self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            kept = range(len(self))[index]
            is_endless = self._count is None and index.stop is None
            return self._picked(kept.__getitem__, None if is_endless else len(kept))
        return self._element(self._shown_at(int(index)))

    slice = __getitem__


def _shard(dataset: MapDataset, options: Any) -> Any:
    """Any other kind of option leaves this one process with all the records."""
    if not isinstance(options, ShardOptions):
        return dataset
    each, rest = divmod(len(dataset), options.shard_count)
    return dataset[: each + (options.shard_index < rest and not options.drop_remainder)]


def _data_loader(
    data_source: Any, sampler: Any, operations: Any = (), shard_options: Any = None, **_options: Any
) -> Any:
    if not isinstance(sampler, IndexSampler):
        raise NotImplementedError("this sampler")
    dataset = MapDataset.source(data_source)
    dataset = (dataset.shuffle() if sampler.shuffle else dataset)[: sampler.num_records]
    dataset = _shard(dataset, shard_options or sampler.shard_options)
    return dataset.repeat(sampler.num_epochs).apply(operations)


def _load(
    source: Any,
    num_epochs: int | None = None,
    transformations: Any = (),
    batch_size: int | None = None,
    drop_remainder: bool = False,
    shuffle: bool = False,
    shard_options: Any = None,
    **_options: Any,
) -> Any:
    dataset = _shard(MapDataset.source(source), shard_options)
    dataset = (dataset.shuffle() if shuffle else dataset).repeat(num_epochs).apply(transformations)
    return dataset.batch(batch_size, drop_remainder) if batch_size else dataset


_NAMES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (Batch, Filter, IndexSampler, Map, MapDataset, RandomMap)},
    "SequentialSampler": lambda num_records, shard_options=None, seed=None: IndexSampler(
        num_records, shard_options
    ),
    "ShardOptions": ShardOptions,
    **{f"{kind.__name__}Transform": kind for kind in (Filter, Map, RandomMap)},
    "BatchOperation": Batch,
    "DataLoader": _data_loader,
    "InMemoryDataSource": unchanged,
    "load": _load,
}
API = {f"grain.{name}": value for name, value in _NAMES.items()}
