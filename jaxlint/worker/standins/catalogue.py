"""The shapes of common public data sets, from `datasets.json`. Names are those of TFDS."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import run_state
from ..arrays.shape_only_numpy import made_up

_SLICE = re.compile(r"(\w+)(?:\[(-?[\d_.]+%?)?:(-?[\d_.]+%?)?\])?")


@dataclass(frozen=True)
class PublicData:
    name: str
    facts: dict[str, Any]

    @property
    def splits(self) -> dict[str, int]:
        return dict(self.facts["splits"])

    @property
    def features(self) -> dict[str, dict[str, Any]]:
        return dict(self.facts["features"])

    def count(self, split: str) -> int:
        """The examples in a split such as `train`, `train[:80%]` or `train+test`."""
        total = 0
        while getattr(split, "count", None) == 1:  # What the real `even_splits` gives one process.
            split = split.split  # type: ignore[assignment]
        for part in split.replace(" ", "").split("+"):
            match = _SLICE.fullmatch(part)
            sizes = {"all": sum(self.splits.values()), **self.splits}
            if not match or match[1] not in sizes:
                raise ValueError(f"{self.name} has no split {part!r}")
            size = sizes[match[1]]
            total += len(range(size)[slice(*(_bound(text, size) for text in match.groups()[1:]))])
        return total

    def column(self, name: str, rows: tuple[int, ...]) -> Any:
        feature = self.features[name]
        if "characters" in feature:
            return np.full(rows, b"a" * feature["characters"], object)
        if "classes" in feature:
            # Every class occurs, so that code which counts them gets the true number.
            return (np.arange(np.prod(rows, dtype=int)) % feature["classes"]).reshape(rows)
        shape = feature["shape"]
        if feature.get("varies"):
            shape = (*guessed_image_size(), shape[-1])
        return made_up((*rows, *shape), feature["dtype"])

    def pictures(self, rows: tuple[int, ...]) -> Any:
        """Images as PIL gives them: with no channel axis if there is one channel."""
        images = self.column("image", rows)
        return images[..., 0] if images.shape[-1] == 1 else images


def guessed_image_size() -> tuple[int, int]:
    """For a photograph that is not at hand."""
    return run_state.current.guesses.sizes.either((375, 500), (389, 547))


@functools.cache
def known() -> dict[str, PublicData]:
    facts = json.loads(Path(__file__).with_name("datasets.json").read_text(encoding="utf-8"))
    return {name: PublicData(name, entry) for name, entry in facts.items()}


def _bound(text: str | None, size: int) -> int | None:
    if text is None:
        return None
    return round(size * float(text[:-1]) / 100) if text.endswith("%") else int(text)
