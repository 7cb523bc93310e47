"""Hugging Face `datasets`, with no processes, and with its cache files in the scratch folder."""

from __future__ import annotations

import io
import os
import tempfile
from typing import Any

import numpy as np

from .. import run_state
from ..patches import Function
from ..standins import huggingface
from ..standins.catalogue import PublicData
from . import overriding
from .batches import counted, length_of

_DATASET = "datasets.arrow_dataset"
_IN_ONE_PROCESS = overriding(num_proc=None, cache_file_name=None)


def _from_disk_or_catalogue(load_dataset: Function) -> Function:
    def load(path: str, *args: Any, **options: Any) -> Any:
        import datasets

        options.pop("num_proc", None)
        names_files = "/" not in path and not {"data_files", "data_dir"}.isdisjoint(options)
        if names_files or os.path.exists(path) or run_state.current.job.may_download:
            options["cache_dir"] = tempfile.mkdtemp()  # Arrow reads it past the overlay.
        try:
            return load_dataset(path, *args, **options)
        except ConnectionError:
            found = huggingface.load_dataset(path, split=options.get("split"), make=_blank)
            return datasets.DatasetDict(found) if isinstance(found, dict) else found

    return load


def _blank(data: PublicData, split: str) -> Any:
    import datasets
    from PIL import Image

    count, png = data.count(split), io.BytesIO()
    Image.fromarray(np.array(data.pictures(()))).save(png, "png")
    columns, features = {}, {}
    for column, name in huggingface.columns_of(data).items():
        classes = data.features[name].get("classes")
        features[column] = datasets.ClassLabel(num_classes=classes) if classes else datasets.Image()
        image = {"bytes": png.getvalue(), "path": None}
        columns[column] = data.column(name, (count,)) if classes else [image] * count
    return datasets.Dataset.from_dict(columns).cast(datasets.Features(features))


def _in_scratch(cache_file_path: Function) -> Function:
    """A file that an earlier real run left is used, which spares a long `map`."""

    def path(dataset: Any, fingerprint: str) -> str:
        found: str = cache_file_path(dataset, fingerprint)
        return found if os.path.exists(found) else os.path.join(tempfile.gettempdir(), fingerprint)

    return path


HOOKS = [
    ("datasets", "load_dataset", _from_disk_or_catalogue),
    (_DATASET, "Dataset.map", _IN_ONE_PROCESS),
    (_DATASET, "Dataset.filter", _IN_ONE_PROCESS),
    (_DATASET, "Dataset._get_cache_file_path", _in_scratch),
    (_DATASET, "Dataset.__iter__", counted(length_of)),
    (_DATASET, "Dataset.iter", counted(lambda _: None)),
]
