"""`torch.utils.data`. A few samples make the batches, so a project's own data sets work too."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from .pipelines import Pipeline, Repeated, batch_sizes, largest_early
from .stubs import Stub, StubUsedAsData
from .surveys import sizes_of
from .tensors import stacked, unchanged
from .torch import Tensor

MOST_SAMPLED = 1 << 20


class Dataset:
    def __class_getitem__(cls, _item: Any) -> type:
        return cls


class IterableDataset(Dataset):
    pass


class TensorDataset(Dataset):
    records_are_alike = True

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
    # Any part may get the largest samples.
    largest = Pipeline._of_records(dataset)._shuffled()._largest_if_shuffled()
    return [Subset(dataset, [*largest, *range(n)][:n] if largest else range(n)) for n in counts]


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
        if isinstance(batch_sampler, Stub):
            raise StubUsedAsData(repr(batch_sampler))
        if not (sampler is None or isinstance(sampler, Sized)):
            sampler = list(itertools.islice(sampler, MOST_SAMPLED))
            if len(sampler) == MOST_SAMPLED:
                raise NotImplementedError("a sampler with no end")
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self.collate_fn = collate_fn or (default_collate if self._is_batched else unchanged)
        self._is_shuffled = bool(shuffle) or sampler is not None
        self._known: tuple[Pipeline, ...] = ()

    def __len__(self) -> int:
        return self._batches()[0] or 0

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self.dataset, IterableDataset):
            stream = iter(self.dataset)  # type: ignore[call-overload]
            chunks = iter(lambda: list(itertools.islice(stream, self.batch_size or 1)), [])
            whole = (c for c in chunks if not self.drop_last or len(c) == self.batch_size)
            return self._collated(largest_early(whole))
        samples, batches, collated = self._pipelines()
        if self.batch_sampler is not None:
            is_ragged = samples._survey.is_ragged
            get = samples._make if is_ragged else lambda _: samples._made(0)
            return self._collated(largest_early([*map(get, b)] for b in self.batch_sampler))
        # Samples of many sizes may be padded to one, so it is the collated batches that count.
        shown = collated if samples._survey.is_ragged else batches
        return Repeated(lambda i: self._collate(batches._made(shown._shown_at(i))), len(self))

    def _pipelines(self) -> tuple[Pipeline, ...]:
        """The samples, their lists and the batches. They are kept while the data stay the same."""
        samples = Pipeline._of_records(self.dataset)
        if isinstance(self.sampler, list | range | np.ndarray):
            samples = samples._picked(lambda i: int(self.sampler[i]), len(self.sampler))
        elif hasattr(type(self.sampler), "__len__"):
            samples = samples._shuffled()._picked(
                lambda i: i % len(self.dataset), len(self.sampler)
            )
        samples = samples._shuffled() if self._is_shuffled else samples
        known = self._known[0] if self._known and self._known[0]._count == samples._count else None
        if not known or not (
            known._survey.is_ragged or known._survey.sizes[0] == sizes_of(samples._made(0))
        ):
            lists = samples._batched(self.batch_size or 1, self.drop_last, list)
            self._known = samples, lists, lists._mapped(self._collate)
        return self._known

    @property
    def _is_batched(self) -> bool:
        return self.batch_size is not None or self.batch_sampler is not None

    def _collate(self, samples: list[Any]) -> Any:
        return self.collate_fn(list(samples) if self._is_batched else samples[0])

    def _collated(self, batches: Iterator[list[Any]]) -> Iterator[Any]:
        if count := operator.length_hint(batches):
            return Repeated(lambda _: self._collate(next(batches)), count)
        return map(self._collate, batches)

    def _batches(self) -> tuple[int | None, int]:
        if self.batch_sampler is not None:
            return len(self.batch_sampler), 0
        order = self.sampler if hasattr(type(self.sampler), "__len__") else self.dataset
        return batch_sizes(len(order), self.batch_size or 1, self.drop_last)


_NAMES: dict[str, Any] = {
    "RandomSampler": lambda data_source, replacement=False, num_samples=None, **_: np.arange(
        num_samples or len(data_source)
    ),
    "Sampler": type("Sampler", (Dataset,), {"__init__": lambda *_: None}),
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
