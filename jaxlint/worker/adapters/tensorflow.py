"""`tf.data`, and TensorFlow's files, which its native code could not write."""

from __future__ import annotations

from typing import Any

from ..patches import Function
from ..standins.files import GFILE
from ..standins.stubs import Stub
from . import replaced_by
from .batches import counted

_DATASETS = "tensorflow.python.data.ops.dataset_ops"
# Each is a module of its own, with the same functions.
_SPELLINGS = [
    f"tensorflow{api}{version}"
    for api in ("", "._api.v2")
    for version in ("", ".compat.v1", ".compat.v2")
]
# A shuffle reads this many elements before it gives the first.
LARGEST_BUFFER = 256


def cardinality(dataset: Any) -> int | None:
    count = int(dataset.cardinality())
    return count if count >= 0 else None


def _with_small_buffer(shuffle: Function) -> Function:
    def shuffled(dataset: Any, buffer_size: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(buffer_size, int) or hasattr(buffer_size, "numpy"):
            buffer_size = min(int(buffer_size), LARGEST_BUFFER)
        return shuffle(dataset, buffer_size, *args, **kwargs)

    return shuffled


HOOKS = [
    (_DATASETS, "DatasetV2.__iter__", counted(cardinality)),
    (_DATASETS, "DatasetV2.as_numpy_iterator", counted(cardinality)),
    (_DATASETS, "DatasetV2.cache", replaced_by(lambda dataset, *_, **__: dataset)),
    (_DATASETS, "DatasetV2.shuffle", _with_small_buffer),
    *(
        (f"{top}.io.gfile", name, replaced_by(function))
        for top in _SPELLINGS
        for name, function in GFILE.items()
    ),
    *(
        (f"{top}.summary", name, replaced_by(Stub("tensorboard")))
        for top in _SPELLINGS
        for name in ("create_file_writer", "histogram", "image", "scalar", "text")
    ),
]
