"""`torch.utils.data`. A batch is made from one sample, so a project's own data sets work too."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .pipelines import Repeated, batch_sizes
from .tensors import stacked
from .torch import Tensor


class Dataset:
    def __class_getitem__(cls, _item: Any) -> type:
        return cls


class IterableDataset(Dataset):
    pass


class TensorDataset(Dataset):
    def __init__(self, *tensors: Any) -> None:
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)


class Subset(Dataset):
    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset, self.indices = dataset, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[int(self.indices[index])]


def random_split(dataset: Any, lengths: Sequence[float], generator: Any = None) -> list[Subset]:
    counts = [int(length) for length in lengths]
    if sum(lengths) <= 1.000001:
        counts = [int(len(dataset) * fraction) for fraction in lengths]
        for position in range(len(dataset) - sum(counts)):
            counts[position % len(counts)] += 1
    return [Subset(dataset, range(count)) for count in counts]


def default_collate(batch: Sequence[Any]) -> Any:
    first = batch[0]
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in batch]) for key in first}
    if isinstance(first, tuple | list):
        columns = [default_collate(column) for column in zip(*batch, strict=True)]
        return type(first)(*columns) if hasattr(first, "_fields") else columns
    return Tensor(stacked(first, len(batch)))


class DataLoader(Dataset):
    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: Any = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Any = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        **_options: Any,
    ) -> None:
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self.collate_fn = collate_fn or default_collate

    def __len__(self) -> int:
        return self._batches()[0] or 0

    def __iter__(self) -> Iterator[Any]:
        if self.batch_sampler is not None:
            return (self._batch(self.dataset[i[0]], len(i)) for i in self.batch_sampler)
        if isinstance(self.dataset, IterableDataset):
            samples = iter(self.dataset)  # type: ignore[call-overload]
            chunks = iter(lambda: list(itertools.islice(samples, self.batch_size or 1)), [])
            return (self._batch(chunk[0], len(chunk)) for chunk in chunks)
        sample, size = self.dataset[0], self.batch_size or 1
        count, last_size = self._batches()
        return Repeated(lambda i: self._batch(sample, last_size if i + 1 == count else size), count)

    def _batch(self, sample: Any, size: int) -> Any:
        is_batched = self.batch_size is not None or self.batch_sampler is not None
        return self.collate_fn([sample] * size) if is_batched else sample

    def _batches(self) -> tuple[int | None, int]:
        if self.batch_sampler is not None:
            return len(self.batch_sampler), 0
        order = self.sampler if hasattr(type(self.sampler), "__len__") else self.dataset
        return batch_sizes(len(order), self.batch_size or 1, self.drop_last)


_NAMES: dict[str, Any] = {
    "RandomSampler": lambda data_source, replacement=False, num_samples=None, **_: np.arange(
        num_samples or len(data_source)
    ),
    "SubsetRandomSampler": lambda indices, **_: indices,
    "default_collate": default_collate,
    "get_worker_info": lambda: None,
    "random_split": random_split,
    **{
        kind.__name__: kind
        for kind in (DataLoader, Dataset, IterableDataset, Subset, TensorDataset)
    },
}
API = {f"torch.utils.data.{name}": value for name, value in _NAMES.items()}
