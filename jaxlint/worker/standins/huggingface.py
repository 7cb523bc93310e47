"""Hugging Face `datasets`. Rows that are alike in size are all taken to be the first."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import jax.numpy as jnp
import numpy as np

from .catalogue import PublicData, known
from .pictures import Picture
from .pipelines import Pipeline, Repeated, all_alike
from .stubs import Stub
from .surveys import sizes_of
from .tensors import plain, stacked, unchanged
from .torch import Tensor

Row = dict[str, Any]


@dataclass
class Dataset:
    rows: Pipeline
    features: dict[str, Any] = dataclasses.field(default_factory=dict)
    format_name: str | None = None
    transform: Callable[[Row], Row] | None = None

    column_names = property(lambda self: list(self.rows._made(0)))
    num_rows = property(len)
    flatten_indices = unchanged

    @staticmethod
    def from_dict(mapping: Row, **_options: Any) -> Dataset:
        def row(position: int) -> Row:
            return {name: _stored(column[position]) for name, column in mapping.items()}

        return Dataset(Pipeline(row, len(next(iter(mapping.values())))))

    @staticmethod
    def from_list(mapping: list[Row], **_options: Any) -> Dataset:
        return Dataset(Pipeline._of_records(mapping)._mapped(_stored_row))

    def __len__(self) -> int:
        return self.rows._count or 0

    def __iter__(self) -> Iterator[Row]:
        return Repeated(lambda position: self[self.rows._shown_at(position)], len(self))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self[:][key]
        if isinstance(key, slice) or np.ndim(key):
            positions = range(len(self))[key] if isinstance(key, slice) else key
            if not self.rows._survey.is_ragged:
                return self._batch([self.rows._made(0)] * len(positions))
            return self._batch([self.rows._make(int(position)) for position in positions])
        row = self.rows._made(int(key) % len(self) if self.rows._survey.is_ragged else 0)
        return {name: column[0] for name, column in self._batch([row]).items()}

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Row]:
        lists = self.rows._batched(batch_size, drop_last_batch, list)
        shown = lists._mapped(self._batch) if self.rows._survey.is_ragged else lists
        return Repeated(lambda i: self._batch(lists._made(shown._shown_at(i))), lists._count)

    def map(
        self,
        function: Callable[..., Any],
        batched: bool = False,
        batch_size: int | None = 1000,
        remove_columns: Any = (),
        fn_kwargs: Row | None = None,
        **_options: Any,
    ) -> Dataset:
        function = functools.partial(function, **fn_kwargs or {})
        removed = _names(remove_columns or ())

        def updated(row: Row, made: Row) -> Row:
            return {name: row[name] for name in row if name not in removed} | _stored_row(made)

        def one(row: Row) -> Row:
            given = {name: column[0] for name, column in self._batch([row]).items()}
            return updated(row, function(given) or {})

        size = min(batch_size or len(self), len(self))
        rows = self._in_batches(function, size, updated) if batched else self.rows._mapped(one)
        _ = rows._survey  # The library maps at once, before the function's variables can change.
        return dataclasses.replace(self, rows=rows)

    def _in_batches(
        self, function: Callable[[Row], Any], size: int, updated: Callable[[Row, Row], Row]
    ) -> Pipeline:
        """Each batch is taken to give as many rows as the first."""
        lists = self.rows._batched(size, False, list)

        @functools.cache
        def made_from(batch: int) -> tuple[list[Row], Row, int]:
            given = lists._make(batch)
            made = function(self._batch(given)) or {}
            return given, made, len(next(iter(made.values()), given))

        each = made_from(0)[2]

        def row(position: int) -> Row:
            batch, offset = divmod(position, each)
            given, made, count = made_from(batch if self.rows._survey.is_ragged else 0)
            columns = {name: column[offset % count] for name, column in made.items()}
            return updated(given[offset % len(given)], columns)

        count = len(self) * each // size
        return (
            Pipeline(row, count) if self.rows._survey.is_ragged else Pipeline(row, count, all_alike)
        )

    def filter(
        self, function: Callable[[Row], Any], num_proc: Any = None, desc: Any = None
    ) -> Dataset:
        return dataclasses.replace(self, rows=self.rows._filtered(function))

    def shuffle(self, *_args: Any, **_options: Any) -> Dataset:
        rows = self.rows._shuffled()._picked(lambda position: position, len(self))
        return dataclasses.replace(self, rows=rows)

    sort = shuffle

    def with_format(
        self, type: str | None = None, columns: Any = None, device: Any = None
    ) -> Dataset:
        return dataclasses.replace(
            self.select_columns(columns or self.column_names), format_name=type
        )

    def set_format(self, *args: Any, **kwargs: Any) -> None:
        vars(self).update(vars(self.with_format(*args, **kwargs)))

    def with_transform(self, transform: Callable[[Row], Row], **_options: Any) -> Dataset:
        return dataclasses.replace(self, transform=transform)

    def set_transform(self, transform: Callable[[Row], Row], **_options: Any) -> None:
        self.transform = transform

    def select_columns(self, column_names: Any) -> Dataset:
        return self._with_columns({name: name for name in _names(column_names)})

    def remove_columns(self, column_names: Any) -> Dataset:
        return self.select_columns([n for n in self.column_names if n not in _names(column_names)])

    def rename_column(self, original_column_name: str, new_column_name: str) -> Dataset:
        names = {name: name for name in self.column_names}
        return self._with_columns(names | {original_column_name: new_column_name})

    def _with_columns(self, names: dict[str, str]) -> Dataset:
        rows = self.rows._mapped(lambda row: {new: row[old] for old, new in names.items()})
        return dataclasses.replace(self, rows=rows)

    def select(self, indices: Any, **_options: Any) -> Dataset:
        rows = self.rows._picked(lambda position: int(indices[position]), len(indices))
        return dataclasses.replace(self, rows=rows)

    def take(self, n: int) -> Dataset:
        return self.select(range(n))

    def train_test_split(
        self, test_size: Any = None, train_size: Any = None, **_options: Any
    ) -> DatasetDict:
        test_size = 0.25 if test_size is None and train_size is None else test_size
        test = math.ceil(test_size * len(self)) if isinstance(test_size, float) else test_size
        train = int(train_size * len(self)) if isinstance(train_size, float) else train_size
        test, train = test or len(self) - train, train or len(self) - test
        shuffled = self.shuffle()
        return DatasetDict(train=shuffled.take(train), test=shuffled.take(test))

    def _batch(self, rows: list[Row]) -> Row:
        columns = {name: [row[name] for row in rows] for name in self.column_names}
        if self.transform:
            return self.transform(columns)
        return {name: self._formatted(column) for name, column in columns.items()}

    def _formatted(self, column: list[Any]) -> Any:
        if self.format_name is None or not column or isinstance(value := column[0], str | bytes):
            return column
        if any(item is not value and sizes_of(item) != sizes_of(value) for item in column):
            return [self._formatted([item])[0] for item in column]
        if self.format_name in ("torch", "pt") and isinstance(value, Picture):
            value = value.channels_first()
        array = stacked(value, len(column))
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        if self.format_name == "jax":
            return jnp.asarray(array)
        return Tensor(array) if self.format_name in ("torch", "pt") else array


class DatasetDict(dict[str, Dataset]):
    def __getattr__(self, method: str) -> Callable[..., DatasetDict]:
        function = getattr(Dataset, method)
        return lambda *a, **k: DatasetDict({name: function(d, *a, **k) for name, d in self.items()})


def _names(columns: Any) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _stored(value: Any) -> Any:
    """Arrow keeps arrays as lists."""
    return plain(value).tolist() if hasattr(value, "shape") else value


def _stored_row(row: Row) -> Row:
    return {name: _stored(value) for name, value in row.items()}


def columns_of(data: PublicData) -> dict[str, str]:
    """The feature that each column holds."""
    return dict(data.facts["huggingface"].get("columns", {name: name for name in data.features}))


def _split(data: PublicData, split: str) -> Dataset:
    columns = columns_of(data)
    classes = {column: data.features[name].get("classes") for column, name in columns.items()}
    row = {column: 0 if n else Picture(data.pictures(())) for column, n in classes.items()}
    features = {
        column: SimpleNamespace(num_classes=n, names=[str(i) for i in range(n or 0)], int2str=str)
        for column, n in classes.items()
    }
    return Dataset(Pipeline(lambda _: row, data.count(split), all_alike), features)


def load_dataset(
    path: str, *_args: Any, split: Any = None, make: Any = _split, **_options: Any
) -> Any:
    for data in known().values():
        if path in data.facts.get("huggingface", {}).get("names", ()):
            if split is None:
                return DatasetDict({name: make(data, name) for name in data.splits})
            return [make(data, s) for s in split] if type(split) is list else make(data, split)
    return Stub("datasets.load_dataset", is_result=True)


API = {
    "datasets.Dataset": Dataset,
    "datasets.DatasetDict": DatasetDict,
    "datasets.load_dataset": load_dataset,
}
