"""TensorFlow Datasets. A data set that has not been prepared comes from the catalogue."""

from __future__ import annotations

import functools
import tempfile
from typing import Any

from .. import run_state
from ..patches import Function
from ..standins import tfds
from .batches import counted
from .tensorflow import cardinality


def _if_prepared(stand_in: Function, function: Function) -> Function:
    def call(name: Any, *args: Any, **options: Any) -> Any:
        if _is_prepared(name, options):
            return function(name, *args, **options)
        if run_state.current.job.may_download:
            return function(name, *args, **options | {"data_dir": tempfile.gettempdir()})
        return stand_in(name, *args, **options)

    return call


def _is_prepared(name: Any, options: dict[str, Any]) -> bool:
    from tensorflow_datasets.core.load import builder

    named = {key: options[key] for key in ("data_dir", "config", "version") if options.get(key)}
    if "://" in str(named.get("data_dir")):
        return False
    try:
        return bool(builder(name, **named | (options.get("builder_kwargs") or {})).is_prepared())
    except (OSError, ValueError):
        return False


def _passing_stand_ins(as_numpy: Function) -> Function:
    stand_in = tfds.API["tensorflow_datasets.as_numpy"]
    return lambda dataset: (stand_in if tfds.is_stand_in(dataset) else as_numpy)(dataset)


HOOKS = [
    *(
        ("tensorflow_datasets", name, functools.partial(_if_prepared, stand_in))
        for name in ("builder", "data_source", "load")
        if (stand_in := tfds.API[f"tensorflow_datasets.{name}"])
    ),
    ("tensorflow_datasets", "as_numpy", _passing_stand_ins),
    (
        "tensorflow_datasets.core.dataset_utils",
        "_IterableDataset.__iter__",
        counted(lambda view: cardinality(view._ds)),
    ),
]
