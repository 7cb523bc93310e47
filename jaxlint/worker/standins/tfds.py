"""TensorFlow Datasets, for the data sets in the catalogue."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import run_state
from .catalogue import PublicData, known
from .encoded_images import encoded
from .pipelines import all_alike
from .stubs import Stub
from .tensors import leaves, map_tree
from .tf_data import Dataset, as_numpy
from .tf_ops import API as TF_API
from .tf_ops import Tensor


class _Splits(dict[str, Any]):
    def __init__(self, data: PublicData) -> None:
        self._data = data
        self.total_num_examples = data.count("all")
        super().__init__({name: self[name] for name in data.splits})

    def __missing__(self, split: str) -> Any:
        return SimpleNamespace(num_examples=self._data.count(split))


class Builder:
    def __init__(self, data: PublicData) -> None:
        self._data = data
        features = {name: _feature(facts) for name, facts in data.features.items()}
        self.info = SimpleNamespace(name=data.name, splits=_Splits(data), features=features)

    def download_and_prepare(self, **_options: Any) -> None:
        """There is nothing to fetch."""

    def as_dataset(
        self,
        split: Any = None,
        batch_size: Any = None,
        as_supervised: bool = False,
        decoders: Any = None,
        read_config: Any = None,
        **_: Any,
    ) -> Any:
        tf, example = _tensorflow(), self._example()
        if decoders and "image" in decoders:  # As `tfds.decode.SkipDecoding` leaves it.
            image = example["image"]
            is_photograph = tf and self._data.features["image"].get("varies")
            data = (
                tf.io.encode_jpeg(np.array(image)).numpy()
                if is_photograph
                else encoded(image.shape)
            )
            example["image"] = np.array(data, object)
        if getattr(read_config, "add_tfds_id", False):
            example["tfds_id"] = np.array(b"tfrecord-00000-of-00001__0", object)
        if as_supervised:
            example = (example.get("image", example.get("features")), example["label"])

        def one_split(count: int) -> Any:
            if tf:
                dataset = tf.data.Dataset.from_tensors(map_tree(np.array, example)).repeat(count)
            else:
                dataset = Dataset(lambda _: map_tree(Tensor, example), count, all_alike)
            if batch_size == -1:
                return dataset.batch(count).get_single_element()
            return dataset.batch(batch_size) if batch_size else dataset

        return self._for_each(split, one_split)

    def as_data_source(self, split: Any = None, **_options: Any) -> Any:
        return self._for_each(split, lambda count: _Source(self._example(), count, self.info))

    def _example(self) -> Any:
        return {name: self._data.column(name, ()) for name in self._data.features}

    def _for_each(self, split: Any, make: Callable[[int], Any]) -> Any:
        splits = {name: name for name in self._data.splits} if split is None else split
        return map_tree(lambda name: make(self._data.count(name)), splits)


class _Source:
    records_are_alike = True

    def __init__(self, example: dict[str, Any], count: int, info: Any) -> None:
        self._example, self._positions, self.dataset_info = example, range(count), info

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: int) -> dict[str, Any]:
        self._positions[index]  # Raises IndexError past the end.
        return {name: as_numpy(Tensor(array)) for name, array in self._example.items()}


class _NumpyView:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return self._dataset.as_numpy_iterator()

    def __len__(self) -> int:
        return len(self._dataset)


def _feature(facts: dict[str, Any]) -> Any:
    classes = facts.get("classes")
    return SimpleNamespace(
        shape=tuple(facts.get("shape", ())),
        dtype=np.dtype(facts.get("dtype", np.int64 if classes else object)),
        num_classes=classes,
        names=[str(number) for number in range(classes or 0)],
        int2str=str,
        decode_example=lambda example: _decoded(example, facts),
    )


def _tensorflow() -> Any:
    """The real one, if the run uses it."""
    if run_state.current.job.stand_ins.get("tensorflow"):
        return None
    with contextlib.suppress(ImportError):
        return __import__("tensorflow")


def _decoded(example: Any, facts: dict[str, Any]) -> Any:
    if len(facts.get("shape", ())) != 3:
        return example
    decode = tf.io.decode_png if (tf := _tensorflow()) else TF_API["tensorflow.io.decode_png"]
    return decode(example, channels=facts["shape"][-1])


def _even_splits(split: str, n: int, drop_remainder: bool = False) -> list[str]:
    if n != 1:
        raise NotImplementedError("a split for each of several processes")
    return [split]


def is_stand_in(tree: Any) -> bool:
    return any(isinstance(leaf, Dataset | Stub | Tensor) for leaf in leaves(tree))


def _builder(name: Any, **_options: Any) -> Any:
    data = known().get(re.split("[:/]", str(name))[0])
    return Builder(data) if data else Stub("tensorflow_datasets.builder", is_result=True)


def _load(name: Any, *, with_info: bool = False, **options: Any) -> Any:
    builder = _builder(name)
    if not isinstance(builder, Builder):
        return Stub("tensorflow_datasets.load", is_result=True)
    dataset = builder.as_dataset(**options)
    return (dataset, builder.info) if with_info else dataset


def _to_numpy(value: Any) -> Any:
    if isinstance(value, Dataset):
        return _NumpyView(value)
    if isinstance(value, Tensor):
        return as_numpy(value)
    if (tf := _tensorflow()) and isinstance(value, tf.data.Dataset):
        return _NumpyView(value)
    return value.numpy() if tf and tf.is_tensor(value) else value


_NAMES: dict[str, Any] = {
    "__version__": "4.9.9",
    "as_numpy": lambda dataset: map_tree(_to_numpy, dataset),
    "builder": _builder,
    "even_splits": _even_splits,
    "ReadConfig": SimpleNamespace,
    "data_source": lambda name, split=None, **_: _builder(name).as_data_source(split),
    "load": _load,
    "split_for_jax_process": lambda split, **_: split,
    **{f"Split.{name.upper()}": name for name in ("all", "test", "train", "validation")},
}
API = {f"tensorflow_datasets.{name}": value for name, value in _NAMES.items()}
