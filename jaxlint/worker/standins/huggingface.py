"""Hugging Face `datasets`: a data set is one row and a count."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..stubs import Stub
from .catalogue import PublicData, known
from .pictures import Picture
from .pipelines import Repeated, batch_sizes
from .tensors import plain, stacked, unchanged
from .torch import Tensor

Row = dict[str, Any]


@dataclass
class Dataset:
    row: Row
    num_rows: int
    features: dict[str, Any] = dataclasses.field(default_factory=dict)
    format_name: str | None = None
    transform: Callable[[Row], Row] | None = None

    column_names = property(lambda self: list(self.row))
    cast = cast_column = filter = flatten_indices = shuffle = sort = unchanged

    @staticmethod
    def from_dict(mapping: Row, **_options: Any) -> Dataset:
        row = {name: _stored(column[0]) for name, column in mapping.items()}
        return Dataset(row, len(next(iter(mapping.values()))))

    def __len__(self) -> int:
        return self.num_rows

    def __iter__(self) -> Repeated[Row]:
        return Repeated(lambda _: self[0], self.num_rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._batch(self.num_rows)[key]
        if isinstance(key, slice):
            return self._batch(len(range(self.num_rows)[key]))
        if np.ndim(key):
            return self._batch(len(key))
        return {name: column[0] for name, column in self._batch(1).items()}

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Repeated[Row]:
        count, last = batch_sizes(self.num_rows, batch_size, drop_last_batch)
        return Repeated(lambda i: self._batch(last if i + 1 == count else batch_size), count)

    def map(
        self,
        function: Callable[..., Any],
        batched: bool = False,
        batch_size: int | None = 1000,
        remove_columns: Any = (),
        fn_kwargs: Row | None = None,
        **_options: Any,
    ) -> Dataset:
        size, rows = min(batch_size or self.num_rows, self.num_rows), self.num_rows
        made = function(self._batch(size) if batched else self[0], **fn_kwargs or {}) or {}
        if batched and made:
            rows = rows * len(next(iter(made.values()))) // size
            made = {name: column[0] for name, column in made.items()}
        row = self.remove_columns(remove_columns or ()).row
        row.update({name: _stored(value) for name, value in made.items()})
        return dataclasses.replace(self, row=row, num_rows=rows)

    def with_format(self, type: str | None = None, columns: Any = None, **_: Any) -> Dataset:
        return dataclasses.replace(self.select_columns(columns or self.row), format_name=type)

    def set_format(self, *args: Any, **kwargs: Any) -> None:
        vars(self).update(vars(self.with_format(*args, **kwargs)))

    def with_transform(self, transform: Callable[[Row], Row], **_options: Any) -> Dataset:
        return dataclasses.replace(self, transform=transform)

    def set_transform(self, transform: Callable[[Row], Row], **_options: Any) -> None:
        self.transform = transform

    def select_columns(self, column_names: Any) -> Dataset:
        names = [column_names] if isinstance(column_names, str) else column_names
        return dataclasses.replace(self, row={name: self.row[name] for name in names})

    def remove_columns(self, column_names: Any) -> Dataset:
        names = [column_names] if isinstance(column_names, str) else column_names
        return self.select_columns([name for name in self.row if name not in names])

    def rename_column(self, original_column_name: str, new_column_name: str) -> Dataset:
        renamed = {original_column_name: new_column_name}
        return dataclasses.replace(self, row={renamed.get(k, k): v for k, v in self.row.items()})

    def select(self, indices: Any, **_options: Any) -> Dataset:
        return self.take(len(indices))

    def take(self, n: int) -> Dataset:
        return dataclasses.replace(self, num_rows=n)

    def train_test_split(self, test_size: float = 0.25, **_options: Any) -> DatasetDict:
        test = math.ceil(test_size * self.num_rows) if test_size < 1 else int(test_size)
        return DatasetDict(train=self.take(self.num_rows - test), test=self.take(test))

    def _batch(self, size: int) -> Row:
        if self.transform:
            return self.transform({name: [value] * size for name, value in self.row.items()})
        return {name: self._column(value, size) for name, value in self.row.items()}

    def _column(self, value: Any, size: int) -> Any:
        if self.format_name is None or isinstance(value, str | bytes):
            return [value] * size
        if self.format_name in ("torch", "pt") and isinstance(value, Picture):
            value = value.channels_first()
        array = stacked(value, size)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        if self.format_name == "jax":
            return jnp.asarray(array)
        return Tensor(array) if self.format_name in ("torch", "pt") else array


class DatasetDict(dict[str, Dataset]):
    def __getattr__(self, method: str) -> Callable[..., DatasetDict]:
        function = getattr(Dataset, method)
        return lambda *a, **k: DatasetDict({name: function(d, *a, **k) for name, d in self.items()})


def _stored(value: Any) -> Any:
    """Arrow keeps arrays as lists."""
    return plain(value).tolist() if hasattr(value, "shape") else value


def _split(data: PublicData, split: str) -> Dataset:
    columns = data.facts["huggingface"].get("columns", {name: name for name in data.features})
    classes = {column: data.features[name].get("classes") for column, name in columns.items()}
    row = {column: 0 if n else Picture(data.pictures(())) for column, n in classes.items()}
    features = {
        column: SimpleNamespace(num_classes=n, names=[str(i) for i in range(n or 0)], int2str=str)
        for column, n in classes.items()
    }
    return Dataset(row, data.count(split), features)


def load_dataset(path: str, *_args: Any, split: Any = None, **_options: Any) -> Any:
    for data in known().values():
        if path in data.facts.get("huggingface", {}).get("names", ()):
            if split is None:
                return DatasetDict({name: _split(data, name) for name in data.splits})
            return [_split(data, s) for s in split] if type(split) is list else _split(data, split)
    return Stub("datasets.load_dataset", is_result=True)


API = {
    "datasets.Dataset": Dataset,
    "datasets.DatasetDict": DatasetDict,
    "datasets.load_dataset": load_dataset,
}
