"""Grain, with neither processes nor threads."""

from __future__ import annotations

from typing import Any

from . import overriding, replaced_by, then_setting
from .batches import counted, length_of

_DATASET, _LOADER = "grain._src.python.dataset.dataset", "grain._src.python.data_loader"
_OPTIONS = "grain._src.python.options"


def _length(dataset: Any) -> int | None:
    """A filtered data set counts what it leaves out too."""
    while type(dataset).__name__ in ("_OutputIterDataset", "PrefetchIterDataset"):
        (dataset,) = dataset.parents
    return None if _is_filtered(dataset) else length_of(dataset)


def _is_filtered(dataset: Any) -> bool:
    parents = getattr(dataset, "parents", ())
    return type(dataset).__name__.startswith(("Filter", "FlatMap")) or any(
        map(_is_filtered, parents)
    )


HOOKS = [
    (_OPTIONS, "ReadOptions.__init__", then_setting(num_threads=0, prefetch_buffer_size=0)),
    (_LOADER, "DataLoader.__init__", overriding(worker_count=0)),
    (_LOADER, "DataLoader.__iter__", counted(length_of)),
    (_DATASET, "MapDataset.__iter__", counted(_length)),
    (_DATASET, "IterDataset.mp_prefetch", replaced_by(lambda dataset, *_, **__: dataset)),
    (_DATASET, "_OutputIterDataset.__iter__", counted(_length)),
]
