"""The data sets that Keras downloads."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..arrays.shape_only_numpy import made_up
from .catalogue import PublicData, known


def _load_data(data: PublicData, *_args: Any, **_kwargs: Any) -> tuple[Any, ...]:
    facts = data.facts["keras"]

    def split(count: int) -> tuple[Any, Any]:
        rows = (count, 1) if facts.get("label_is_column") else (count,)
        return data.pictures((count,)), data.column("label", rows).astype(facts["label_dtype"])

    return split(data.count("train")), split(data.count("test"))


def _to_categorical(x: Any, num_classes: int | None = None) -> Any:
    rows = np.shape(x)[:-1] if np.ndim(x) > 1 and np.shape(x)[-1] == 1 else np.shape(x)
    return made_up((*rows, num_classes or int(np.max(x)) + 1), np.float64)


API: dict[str, Any] = {
    f"keras.datasets.{data.facts['keras']['name']}.load_data": functools.partial(_load_data, data)
    for data in known().values()
    if "keras" in data.facts
}
API["keras.utils.to_categorical"] = _to_categorical
